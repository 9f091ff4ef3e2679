"""WireGuard and IPsec."""
