"""Writes reference.md from the docstrings and the commands. Run `python -m docs.make_reference`."""

import inspect
import re
from pathlib import Path

from typer.main import get_command

import recunc_core as recunc
from recunc_core.cli.commands import commands

INTRODUCTION = """\
<!-- Made by `python -m docs.make_reference`. Change the docstrings, not this page. -->
# Reference

The API is what `recunc_core` exports. `help()` on any name adds an example. Every error that you
can fix is a `RecuncError`. Wherever a method takes `ap`, see [AP@K](methods.md#measures).
"""
SCORER_METHODS = ("load", "recommend", "chances", "save")
SHARED_FLAGS = {"Reading options": "inspect", "Run options": "run"}
"""Sets of flags that other commands share, and the command that has just those."""


def entry(function):
    """Return a function's signature and its docstring without the examples, as Markdown."""
    parameters = inspect.signature(function).parameters.values()
    names = [
        each.name if each.default is each.empty else f"{each.name}="
        for each in parameters
        if each.name != "self" and each.kind is not each.VAR_KEYWORD
    ]
    text = re.split(r"\n(?:Examples\n|>>>)", inspect.getdoc(function))[0].strip()
    text = re.sub(r"Parameters\n-+\n", "", text)
    text = re.sub(r"Returns\n-+\n", "*Returns:* ", text)
    text = re.sub(r"^([*\w, ]+) : ", r"- `\1`: ", text, flags=re.MULTILINE)
    text = re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", text)
    return f"### `{function.__name__}({', '.join(names)})`\n\n{text}\n"


def flags_of(command):
    names = (name for each in command.params for name in (*each.opts, *each.secondary_opts))
    return [name for name in names if name.startswith("--") and name != "--json"]


def command_lines():
    by_name = get_command(commands).commands
    shared = {}
    for title, name in SHARED_FLAGS.items():
        earlier = set().union(*shared.values())
        shared[title] = [flag for flag in flags_of(by_name[name]) if flag not in earlier]
    for name, command in by_name.items():
        flags = flags_of(command)
        groups = [title for title, own in shared.items() if set(own) <= set(flags)]
        own = [f"`{flag}`" for flag in flags if not any(flag in shared[g] for g in groups)]
        options = ", ".join([*map(str.lower, groups), *own])
        summary = re.sub(r"--[a-z-]+", r"`\g<0>`", command.help.splitlines()[0])
        yield f"- **`{name}`**: {summary}" + (f" Takes {options}." if options else "")
        for part, subcommand in getattr(command, "commands", {}).items():
            yield f"- **`{name} {part}`**: {subcommand.help}"
    for title, flags in shared.items():
        yield f"\n**{title}:** {', '.join(f'`{flag}`' for flag in flags)}."


def reference():
    exported = [getattr(recunc, name) for name in recunc.__all__]
    sections = {
        "Functions": filter(inspect.isfunction, exported),
        "Result": [each for name, each in vars(recunc.Result).items() if name[0] != "_"],
        "Scorer": [getattr(recunc.Scorer, name) for name in SCORER_METHODS],
    }
    parts = [INTRODUCTION]
    for title, functions in sections.items():
        parts += [f"## {title}\n", *map(entry, functions)]
    parts.append("## Commands\n")
    parts.append("`recunc COMMAND --help` describes each option. Most take [`--json`](json.md).\n")
    return "\n".join([*parts, *command_lines(), ""])


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), "utf-8")
