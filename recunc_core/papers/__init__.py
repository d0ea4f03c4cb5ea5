"""Rerunning the two papers, and setting the results beside theirs."""
