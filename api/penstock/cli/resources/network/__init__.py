"""Ports, and where packets go from them."""
