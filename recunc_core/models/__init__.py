"""Recommenders. Importing one loads neither torch nor numba; fitting or ranking does."""
