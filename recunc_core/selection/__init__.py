"""From a pool of candidates to lists, and from lists to what meets a precision guarantee."""
