"""Values, with no input or output: events, interactions, splits and the protocols."""
