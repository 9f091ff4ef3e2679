"""What the gateway measures: rates, their history, and drops."""
