"""From a source's bytes to events: containers, formats, the columns' roles and side files."""
