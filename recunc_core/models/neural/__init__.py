"""The networks in PyTorch. Only `settings` may be imported without loading torch."""
