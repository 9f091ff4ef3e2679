"""Child processes: starting, finding, restarting and ending them."""
