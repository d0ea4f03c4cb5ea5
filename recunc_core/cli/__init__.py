"""The `recunc` command."""

from recunc_core.cli.commands import main

__all__ = ["main"]
