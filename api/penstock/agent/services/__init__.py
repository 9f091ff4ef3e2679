"""What `channel/operations.py` declares, a service a file. Any thread may call them."""
