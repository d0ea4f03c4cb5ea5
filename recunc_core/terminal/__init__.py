"""The parts of the command line: its options, and what it prints."""
