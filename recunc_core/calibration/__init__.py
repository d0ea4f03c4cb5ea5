"""From features to the chance of a hit."""
