"""What is installed for a pytest suite, by what the project declares."""

import pytest

from perfwatch.measure.engine.cases import compile_patterns
from perfwatch.project.config import matches_name
from perfwatch.project.pytest import Requirements

PIP = "python -m pip install "
PACKAGE = '[project]\nname = "model"\n'


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, PIP + "pytest-benchmark"),
        (
            {
                "requirements.txt": "numpy",
                "requirements-dev.txt": "pytest",
                "docs/requirements.txt": "",
            },
            PIP + "--requirement requirements.txt --requirement requirements-dev.txt",
        ),
        ({"setup.py": "setup(extras_require={'testing': []})"}, PIP + "--editable .[testing]"),
        (
            {
                "pyproject.toml": PACKAGE + "[project.optional-dependencies]\n"
                'test = ["pytest"]\ntest-cuda = ["cupy"]\n'
                "[dependency-groups]\n"
                'data = ["pooch"]\nperf = ["pytest_benchmark>4", {include-group = "data"}]\n'
                'dev = ["ruff", "sphinx", "jupyterlab", "matplotlib", "mypy", "pytest-benchmark"]'
            },
            PIP + "--editable .[test] pytest_benchmark>4 pooch",
        ),
        (
            {
                "pyproject.toml": "[build-system]\n[tool.poetry.group.test.dependencies]\n"
                'PyTest = "^8"\nfaker = "*"',
                "poetry.lock": '[[package]]\nname = "pytest"\nversion = "8.3.4"',
            },
            PIP + "--editable . pytest==8.3.4 faker",
        ),
        (
            {
                "uv.lock": "",
                "pyproject.toml": '[tool.uv.workspace]\nmembers = ["model/*"]',
                "model/core/pyproject.toml": PACKAGE + '[dependency-groups]\ntest = ["pytest"]',
            },
            "uv sync --all-packages --frozen --group=test",
        ),
    ],
)
def test_the_test_dependencies_are_found(tmp_path, files, command):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert " ".join(Requirements(tmp_path, tmp_path).command()) == command


@pytest.mark.parametrize("ending", ["[1]", "[64-3]", "(n=64)"])
@pytest.mark.parametrize("start", ["", "test_grid.py::", "tests/test_grid.py::"])
def test_a_name_or_a_node_id_selects_its_own_row(start, ending):
    (pattern,) = compile_patterns([f"{start}test_step{ending}"])
    assert matches_name(pattern, f"tests/test_grid.py::test_step{ending}")
    assert not matches_name(pattern, "tests/test_grid.py::test_step[2]")
