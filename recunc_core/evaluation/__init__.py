"""Judging lists and their uncertainty. Arrays go in; nothing here trains or stores."""
