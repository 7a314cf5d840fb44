"""Real builds, in asv's own environments and in uv's."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import perfwatch

pytestmark = pytest.mark.slow

# Its commands copy files, so that only making the environments costs time.
INSTALL = (
    "python -c \"import shutil, site; shutil.copytree('src', site.getsitepackages()[0], "
    'dirs_exist_ok=True)"'
)
SUITE = """
import os
def track_dependency():
    import solver
    return solver.COST * int(os.environ["THREADS"])
def track_submodule():
    from vendored import grid
    return grid.COST
"""


def write_wheel(folder, version, cost):
    info = f"perfwatch_test_solver-{version}.dist-info"
    with zipfile.ZipFile(
        folder / f"perfwatch_test_solver-{version}-py3-none-any.whl", "w"
    ) as wheel:
        wheel.writestr("solver.py", f"COST = {cost}")
        metadata = f"Metadata-Version: 2.1\nName: perfwatch-test-solver\nVersion: {version}\n"
        wheel.writestr(f"{info}/METADATA", metadata)
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr("same.so", "code")
        wheel.writestr("other.so", version)
        wheel.writestr(f"{info}/RECORD", "")


def configuration(log, **settings):
    commands = {
        "build_command": [f"python -c \"open('{log}', 'a').write('built ')\""],
        "install_command": [INSTALL],
        "uninstall_command": [],
    }
    basics = {"version": 1, "project": "app", "repo": ".", "environment_type": "virtualenv"}
    return {"asv.conf.json": json.dumps(basics | commands | settings)}


def test_each_side_gets_its_own_pins_and_submodules_and_is_built_once(
    repository, new_repository, tmp_path, monkeypatch, cli
):
    def pinned(version):
        matrix = {"req": {"perfwatch-test-solver": version}, "env_nobuild": {"THREADS": ["1", "2"]}}
        return configuration(tmp_path / "builds", matrix=matrix)

    write_wheel(tmp_path, "1.0", 100)
    write_wheel(tmp_path, "2.0", 150)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.chdir(repository.path)
    vendored = new_repository(tmp_path / "vendored")
    vendored.commit({"grid.py": "COST = 10"})
    allowed = ("-c", "protocol.file.allow=always")
    repository.git(*allowed, "submodule", "--quiet", "add", vendored.path, "src/vendored")
    repository.commit({"benchmarks/__init__.py": SUITE, **pinned("1.0")})
    repository.git("switch", "--quiet", "--create", "bump")
    vendored.commit({"grid.py": "COST = 5"})
    repository.git(*allowed, "submodule", "--quiet", "update", "--remote")
    repository.commit(pinned("2.0"))

    assert cli("continuous", "main", "HEAD", "--build-only", cwd=repository.path).returncode == 0
    for name, copies in (("same.so", 1), ("other.so", 2)):
        files = Path(".perfwatch").glob(f"build/*/*/env/*/*/lib/*/site-packages/{name}")
        assert len({file.stat().st_ino for file in files}) == copies
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PIP_FIND_LINKS")
    comparison = perfwatch.continuous("main", "HEAD")

    found = {
        (row.benchmark, row.environment[-9:]): (row.verdict, row.base, pytest.approx(row.head))
        for row in comparison.rows
    }
    assert found == {
        ("track_dependency", "THREADS=1"): ("regressed", 100, 150),
        ("track_dependency", "THREADS=2"): ("regressed", 200, 300),
        ("track_submodule", "THREADS=1"): ("improved", 10, 5),
        ("track_submodule", "THREADS=2"): ("improved", 10, 5),
    }
    assert "perfwatch-test-solver 1.0 → 2.0, submodule src/vendored" in comparison.notes[0]
    assert (tmp_path / "builds").read_text() == "built built "


@pytest.mark.long
def test_a_range_steps_over_a_commit_that_does_not_build(repository, tmp_path, monkeypatch, cli):
    monkeypatch.chdir(repository.path)
    suite = "def track_value():\n    import app\n    return app.VALUE"
    first = repository.commit({"benchmarks/__init__.py": suite, **configuration(tmp_path / "log")})
    repository.commit({"src/app.py": "VALUE = 1"})
    unbuildable = repository.commit({"src/app.py": None})
    repository.commit({"src/app.py": "VALUE = 22"})

    done = cli("run", f"{first}..main", cwd=repository.path)
    assert done.returncode == 3 and f"{unbuildable[:8]} did not build" in done.stderr
    assert "No such file or directory: 'src'" in done.stderr
    (row,) = perfwatch.compare("main~2", "main").rows
    assert (row.base, row.head) == (1, 22)
    with pytest.raises(perfwatch.BuildError) as failure:
        perfwatch.continuous("main~1", "main")
    assert failure.value.commit == unbuildable


def test_asvs_defaults_keep_the_pins_and_replace_the_commit(repository, tmp_path, monkeypatch):
    """`project` is only a title here, and both commits have one version."""
    write_wheel(tmp_path, "1.0", 100)
    write_wheel(tmp_path, "2.0", 150)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.chdir(repository.path)
    # The project asks for more than the pin, so even a plain `pip install` would replace it.
    project = '[project]\nname = "app"\nversion = "1"\ndependencies = ["perfwatch-test-solver>1"]\n'
    backend = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"'
    matrix = {"req": {"perfwatch-test-solver": "1.0"}}
    settings = {"version": 1, "project": "The App", "repo": ".", "matrix": matrix}
    repository.commit(
        {
            "asv.conf.json": json.dumps(settings),
            "pyproject.toml": project + backend,
            "src/app.py": "from solver import COST",
            "benchmarks/__init__.py": "def track_cost():\n    import app\n    return app.COST",
        }
    )
    repository.commit({"src/app.py": "from solver import COST; COST *= 3"})

    runs = [perfwatch.run(commit)[0] for commit in ("main~1", "main")]
    assert [run.results[0].value for run in runs] == [100, 300]
    assert runs[1].packages["perfwatch-test-solver"] == "1.0"


def test_each_side_of_a_pytest_suite_gets_its_own_locked_workspace(
    repository, tmp_path, monkeypatch
):
    monkeypatch.chdir(repository.path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    workspace = """
        [dependency-groups]
        test = ["pytest-benchmark"]
        [tool.uv]
        find-links = ["{}"]
        workspace = {{ members = ["core"] }}
    """
    member = """
        [project]
        name = "core"
        version = "1"
        requires-python = ">=3.11"
        dependencies = ["perfwatch-test-solver"]
        [build-system]
        requires = ["uv_build"]
        build-backend = "uv_build"
    """
    test = """
import core, pytest
@pytest.mark.benchmark(timer=core.now)
def test_step(benchmark):
    benchmark.pedantic(core.step)
"""
    files = {
        "pyproject.toml": workspace.format(tmp_path),
        "core/pyproject.toml": member,
        "core/src/core/__init__.py": "import solver\nspent = []\nnow = lambda: sum(spent)\n"
        "step = lambda: spent.append(solver.COST)",
        "core/test_step.py": test,
    }
    repository.commit(files)
    for version, cost in (("1.0", 1), ("2.0", 3)):
        write_wheel(tmp_path, version, cost)
        subprocess.run(["uv", "lock", "--quiet", "--upgrade"], check=True)
        repository.commit()
    comparison = perfwatch.continuous("HEAD~", pytest="core", explain=False)
    assert [(row.verdict, row.base, row.head) for row in comparison.rows] == [("regressed", 1, 3)]
    assert "Versions that differ in py" in (notes := " ".join(comparison.notes))
    assert ": perfwatch-test-solver 1.0 → 2.0." in notes
