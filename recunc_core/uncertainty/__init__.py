"""Estimators. Uncertainty is higher when less sure, and is given for listed pairs only."""
