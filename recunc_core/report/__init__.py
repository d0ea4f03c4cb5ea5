"""Telling a run's story: the HTML report, and the tour."""
