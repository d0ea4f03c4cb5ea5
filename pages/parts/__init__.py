"""The parts of single pages. Each name starts with that of its page."""
