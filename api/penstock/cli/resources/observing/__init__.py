"""How the gateway is doing, and why."""
