"""Ping, packet capture and the recent log."""
