"""Rules that span several fields."""
