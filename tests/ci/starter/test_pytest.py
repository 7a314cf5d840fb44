"""A project whose suite is pytest-benchmark tests, which `init` finds by itself."""

import pytest

from .engines import Act, GitLabCiLocal, measured_on_main

pytestmark = [pytest.mark.slow, pytest.mark.ci_files]

PYPROJECT = """
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"
[project]
name = "solver"
version = "1"
[dependency-groups]
test = ["pytest-benchmark"]
"""
TEST = """
import pytest, solver
spent = []
@pytest.mark.benchmark(timer=lambda: sum(spent))
def test_step(benchmark):
    benchmark.pedantic(spent.append, (solver.COST,), rounds=3)
"""
FILES = {"pyproject.toml": PYPROJECT, "tests/test_a.py": TEST, "src/solver/__init__.py": "COST = 1"}
FINDING = "`tests/test_a.py::test_step` +30.0%"


def slower(repository):
    repository.git("switch", "--quiet", "--create", "tiling")
    repository.commit({"src/solver/__init__.py": "COST = 1.3"})


def test_github_with_pip(bare_github, adopt, repository, machine, tmp_path):
    start = adopt(bare_github, files=FILES)
    act = Act(bare_github, tmp_path / "github-actions", machine)
    act.push().check()
    assert measured_on_main(bare_github) == [start[:8]]

    slower(repository)
    for run in act.pull_request(bare_github.propose(repository), "opened"):
        run.check()
    (note,) = bare_github.notes
    assert FINDING in note.body and bare_github.checks[-1]["state"] == "failure"


def test_gitlab_with_uv(bare_gitlab, adopt, repository, machine, tmp_path):
    workspace = {"pyproject.toml": f"{PYPROJECT}[tool.uv.workspace]\n"}
    adopt(bare_gitlab, "--forge", "gitlab", files=FILES | workspace)
    slower(repository)
    local = GitLabCiLocal(bare_gitlab, tmp_path / "pipelines", machine)
    local.merge_request(bare_gitlab.propose(repository)).check()
    (note,) = bare_gitlab.notes
    assert FINDING in note.body and bare_gitlab.checks[-1]["state"] == "failure"
