"""Keeps Linux as it should be, whatever others do to it."""
