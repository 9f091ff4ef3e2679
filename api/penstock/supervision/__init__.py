"""Subsystems and their daemons: starting, finding, restarting and ending them."""
