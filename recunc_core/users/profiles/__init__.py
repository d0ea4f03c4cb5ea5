"""Lists and questions for somebody new."""
