"""What the api may ask of the agent."""
