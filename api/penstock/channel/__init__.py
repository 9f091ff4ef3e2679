"""The one way from the api to the agent: what may be asked, and the socket that carries it."""
