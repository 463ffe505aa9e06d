import re
import shlex

import pytest
import typer
from typer.testing import CliRunner

from rxlucid.cli.app import app


def commands(command, path=()):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, (*path, name))


COMMANDS = dict(commands(typer.main.get_command(app)))


def options_of(words):
    """The options of the command that these words run."""
    path = max((path for path in COMMANDS if path == tuple(words[: len(path)])), key=len)
    return {flag for option in COMMANDS[path].params for flag in (*option.opts, *option.secondary_opts)}


@pytest.mark.parametrize("path", [path for path in COMMANDS if path], ids=" ".join)
def test_help_has_an_example_with_real_options(path):
    assert "Example:" in CliRunner().invoke(app, [*path, "--help"]).output
    examples = [shlex.split(line) for line in re.findall(r"Example: rxlucid (.*)", COMMANDS[path].help)]
    assert examples
    for words in examples:
        assert tuple(words[: len(path)]) == path
        assert {word for word in words if re.match(r"--?[a-z]", word)} <= options_of(words)
