import shlex
import subprocess
import sys

import pytest
import typer

import perfwatch
from perfwatch.cli.app import app


def leaves(command, path=()):
    children = getattr(command, "commands", None)
    if not children:
        return {path: command}
    return {k: v for name, c in children.items() for k, v in leaves(c, (*path, name)).items()}


COMMANDS = leaves(typer.main.get_command(app))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_each_command_has_an_example_that_it_accepts(path):
    command = COMMANDS[path]
    example = " ".join(command.help.partition("Example:")[2].split("\n\n")[0].split())
    words = shlex.split(example.partition(" > ")[0])
    assert words[: len(path) + 1] == ["perfwatch", *path]
    command.make_context("perfwatch", words[len(path) + 1 :])


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "perfwatch", "continuous", "--help"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in lines}
    heavy = {"asv", "numpy", "pandas", "requests", "scipy", "sqlalchemy"}
    assert "typer" in imported and not imported & heavy


def test_the_reference_names_every_command_option_and_public_name(checkout):
    reference = (checkout / "docs/reference.md").read_text()
    assert [path for path in COMMANDS if f"`{' '.join(path)}" not in reference] == []
    options = {max(p.opts, key=len) for c in COMMANDS.values() for p in c.params}
    assert [name for name in options if name.startswith("--") and f"`{name}" not in reference] == []
    assert [name for name in perfwatch.__all__ if f"`{name}" not in reference] == []
    assert all(getattr(perfwatch, name) for name in perfwatch.__all__)
