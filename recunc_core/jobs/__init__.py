"""Background work. One detached worker takes jobs in turn; all state is on disk."""
