"""penstockd: its process, its control socket, and what it is told."""
