"""Each kind of problem has a function that finds it. Those of a running gateway take `Facts`."""
