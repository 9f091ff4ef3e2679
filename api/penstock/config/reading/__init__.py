"""From the text of a file to plain values."""
