"""What a packet costs the cores. The placement of threads and the forecast both rest on it."""
