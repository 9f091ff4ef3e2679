"""`penstock selftest`: what only the owner of a real NIC can check."""
