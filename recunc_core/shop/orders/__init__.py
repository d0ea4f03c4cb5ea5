"""A shop's log: its order lines, newer exports, and forgetting a customer."""
