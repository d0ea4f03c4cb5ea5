"""The pages of the two papers."""
