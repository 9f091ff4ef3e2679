"""One account of what is wrong: checks find it, `Health` damps it, and the timeline keeps it."""
