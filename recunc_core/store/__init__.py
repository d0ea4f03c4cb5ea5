"""The only part that knows what the cache holds, and where."""
