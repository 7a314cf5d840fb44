"""The CI files that the release's `init` wrote. tests/ci_files/test_released.py runs them."""

import re

from perfwatch.starter.renewal import check_ci_files

from . import interface


def test_doctor_asks_to_renew_them(project):
    check = check_ci_files(project.path)
    assert check.health == "warning" and "merge queue" in check.finding
    assert check.advice.count(".github/workflows/") == 6 and ".gitlab/perfwatch.yml" in check.advice


def test_their_commands_and_flags_exist(project):
    files = [*project.path.glob(".github/workflows/*"), *project.path.glob(".gitlab/*")]
    text = "".join(file.read_text() for file in files)
    calls, commands = re.findall(r"perfwatch (ci \w+)(.*)", text), interface.commands()
    assert len({command for command, _ in calls}) == 6
    for command, rest in calls:
        assert set(re.findall(r"--[\w-]+", rest)) <= commands[command].keys()
