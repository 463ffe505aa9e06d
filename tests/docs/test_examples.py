"""The commands of the README and the tutorial run, and print what the page shows."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.docs.pages import ROOT, tokens
from tests.service.servers import running

SET_UP = ("make ", "source ")  # What the tests themselves run under.
SERVER = "localhost:8000"
FRACTION = r"[\d.]+%|\d+\.\d+"


def steps(page):
    """Each shell block's commands, with the lines shown in its comments and in a text block after it."""
    found = []
    for block in (token for token in tokens(page) if token.type == "fence"):
        lines = block.content.splitlines()
        if block.info == "sh":
            commands = [line for line in lines if not line.startswith(("#", *SET_UP))]
            found.append((commands, [line[1:] for line in lines if line.startswith("#")]))
        elif block.info == "text":
            found[-1][1].extend(lines)
    return found


def is_printed(shown, output):
    """`...` stands for any text. Spacing may differ, and so may fractions, which training moves."""

    def plain(text):
        return " ".join(re.sub(FRACTION, "0", text).split())

    pattern = ".*".join(re.escape(plain(piece)) for piece in shown.split("..."))
    return any(re.fullmatch(pattern, plain(line)) for line in output.splitlines())


def test_a_shown_line_must_be_printed():
    assert is_printed("Jaccard  0.668 ... 12%", "F1 1\nJaccard 0.7 to 9%")
    assert not is_printed("Take 2 tablets", "Take 3 tablets")
    assert not is_printed("Take 2 tablets", "Do not Take 2 tablets")


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_commands_of(page, tmp_path, monkeypatch):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("no_proxy", "*")
    server = None
    with ExitStack() as servers:
        for commands, shown in steps(ROOT / page):
            output = ""
            for command in commands:
                if command.startswith("rxlucid serve"):  # On a free port, and then its page is opened.
                    server = servers.enter_context(running(*shlex.split(command, comments=True)[2:]))
                    command = f"curl --fail {SERVER}"
                line = command.replace(SERVER, f"localhost:{server.port}") if SERVER in command else command
                done = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=120)
                assert done.returncode == 0, f"{command}\n{done.stderr}"
                output += f"{done.stdout}\n{done.stderr}\n"
            assert [line for line in shown if not is_printed(line, output)] == [], output
    assert server, "The page ends with the server."
