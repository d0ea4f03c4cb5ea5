"""How sure to be of each recommendation. Start with estimators.py.

Uncertainty is higher when less sure, and is given for listed pairs only.
"""
