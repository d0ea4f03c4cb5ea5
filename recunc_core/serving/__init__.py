"""What leaves: lists to send, typed profiles, explanations and files."""
