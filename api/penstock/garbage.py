"""How often Python's cycle collector runs."""

# As often as usual, it slows the reading of many peers; more seldom, garbage piles up.
ALLOCATIONS_PER_COLLECTION = 10_000
