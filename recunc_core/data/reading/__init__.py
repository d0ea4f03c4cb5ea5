"""From a source's bytes to events. `sources` drives the steps, and is the place to start."""
