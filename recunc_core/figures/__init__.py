"""Charts, tables and sentences for people to read. The pages and the report share them."""
