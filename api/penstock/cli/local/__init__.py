"""Commands that work on this machine, with no gateway to ask."""
