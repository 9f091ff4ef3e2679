"""The document as a whole, and the machine that runs it."""
