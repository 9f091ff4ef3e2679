"""Commands that work through a gateway's API."""
