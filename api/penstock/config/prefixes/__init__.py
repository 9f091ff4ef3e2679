"""Where a prefix leads. The checks, the plan and Linux's routes all read `destinations`."""
