"""Cold start: lists and questions for a new user, and an audience for a new or unlisted item."""
