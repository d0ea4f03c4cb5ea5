"""One user: their list, its causes, profiles and audiences."""
