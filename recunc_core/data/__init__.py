"""Reading interactions from any source, storing them, and splitting them."""
