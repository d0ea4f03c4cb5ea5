"""From a specification to a stored run, now or in the background."""
