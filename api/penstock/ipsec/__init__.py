"""strongSwan's charon: its process, and the tunnels that it negotiates."""
