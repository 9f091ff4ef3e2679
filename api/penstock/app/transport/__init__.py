"""Connections to the api: the socket, TLS, and the limits before a login."""
