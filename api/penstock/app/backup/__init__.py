"""Fitting a backup to the gateway that restores it."""
