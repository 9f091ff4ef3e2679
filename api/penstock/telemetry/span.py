"""What all the graphs' histories have in common."""

HISTORY_SECONDS = 300
UNBROKEN_SINCE = "When its run of points began. Between points that differ in it lies a gap."
INTERVAL_SECONDS = 0.2  # between samples, unless the gateway is quiet and nobody watches
