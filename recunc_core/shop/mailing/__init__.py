"""Mailings, campaigns and their track record."""
