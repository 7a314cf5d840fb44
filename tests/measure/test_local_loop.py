"""The working tree, environments and backfilling, with real builds."""

import json

import pytest

import perfwatch

from .test_builds import configuration, write_wheel

pytestmark = pytest.mark.slow

SUITE = "def track_cost():\n    import app\n    return app.COST"


@pytest.fixture
def project(repository, tmp_path, monkeypatch):
    monkeypatch.chdir(repository.path)
    files = {"benchmarks/__init__.py": SUITE, "src/app.py": "COST = 1", ".gitignore": "*.pyc"}
    repository.commit(files | configuration(tmp_path / "builds"))
    return repository


def test_uncommitted_measures_the_working_tree_and_leaves_it_alone(project, tmp_path, cli):
    def state():
        index = (project.path / ".git/index").read_bytes()
        return index, project.git("for-each-ref"), project.git("stash", "list")

    (project.path / "src/app.py").write_text("from added import COST")
    project.git("add", "src/app.py")
    (project.path / "src/added.py").write_text("COST = 3")
    before = state()

    (first,) = perfwatch.continuous("main", uncommitted=True, explain=False).rows
    (project.path / "src/added.py").write_text("COST = 50")
    comparison = perfwatch.continuous("main", uncommitted=True, explain=False)

    assert (first.base, first.head) == (1, pytest.approx(3))
    assert comparison.rows[0].head == pytest.approx(50)
    assert comparison.heads[0].name == "uncommitted"
    assert (tmp_path / "builds").read_text().split() == ["built"] * 2
    assert state() == before
    assert not list((project.path / ".perfwatch").glob("*.db"))
    said = cli("continuous", "main", "--build-only", cwd=project.path).stderr
    assert said.index("not committed") < said.index("same commit") < said.index("are built")


def test_an_edit_of_a_module_that_the_build_imports_is_built(project, tmp_path):
    generate = "import src.sizes as s; open('src/app.py', 'w').write('COST = %d' % s.N)"
    command = [f'python -c "{generate}"']
    project.commit({"src/sizes.py": "N = 1"} | configuration(tmp_path, build_command=command))
    perfwatch.build("main", uncommitted=True)
    (project.path / "src/sizes.py").write_text("N = 7")

    (row,) = perfwatch.continuous("main", uncommitted=True, explain=False).rows

    assert (row.base, row.head) == (1, pytest.approx(7))


def test_the_next_run_lists_only_what_it_needs_and_still_sees_new_rows(pair):
    def run():
        before = len(pair.log())
        rows = pair.rows(uncommitted=True, bench="size")
        return sorted(rows), sorted(side for side, _, _ in pair.log()[before:])

    suite = "import app\nparams = app.SIZES\ndef track_size(n): return n"
    other = "import lib\nlib.log('imported')\ndef track_other(): return 1"
    pair.write(suite, base_files={"benchmarks/other.py": other, "src/app.py": "SIZES = [1]"})

    assert run() == (["track_size(param1=1)"], ["base", "head"])
    assert run() == (["track_size(param1=1)"], [])
    (pair.path / "src/app.py").write_text("SIZES = [1, 20]")
    assert run()[0] == ["track_size(param1=1)", "track_size(param1=20)"]
    (pair.path / "benchmarks/other.py").write_text(other.replace("_other", "_size_too"))
    assert "other.track_size_too" in run()[0]


@pytest.mark.long
def test_two_environments_on_one_commit_are_named_by_what_differs(
    project, tmp_path, monkeypatch, cli
):
    write_wheel(tmp_path, "1.0", 100)
    write_wheel(tmp_path, "2.0", 150)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    matrix = {"req": {"perfwatch-test-solver": ["1.0", "2.0", "3.0"]}}
    settings = configuration(tmp_path / "builds", matrix=matrix)
    project.commit({"src/app.py": "from solver import COST"} | settings)
    unknown = cli("continuous", "HEAD", "-E", "no-such", cwd=project.path)
    assert unknown.returncode == 2
    names = [word.strip(",.") for word in unknown.stderr.split() if "solver" in word]

    comparison = perfwatch.continuous("HEAD", environments=names[:2], explain=False)

    (row,) = comparison.rows
    assert (row.verdict, row.base, row.head) == ("regressed", 100, pytest.approx(150))
    sides = [side.name for side in (comparison.base, *comparison.heads)]
    assert sides == ["perfwatch-test-solver=1.0", "perfwatch-test-solver=2.0"]
    (run,) = perfwatch.run(environments=names[1])
    assert run.results[0].value == 150


@pytest.mark.long
def test_an_environment_survives_an_edit_to_another_entry_and_a_failed_build(
    project, tmp_path, monkeypatch, cli
):
    def build(*versions):
        matrix = {"req": {"perfwatch-test-solver": list(versions)}}
        project.commit(configuration(tmp_path / "builds", matrix=matrix))
        done = cli("continuous", "HEAD", "--build-only", "--verbose", cwd=project.path)
        return done.returncode, done.stderr

    write_wheel(tmp_path, "1.0", 100)
    write_wheel(tmp_path, "2.0", 150)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("PIP_RETRIES", "0")
    code, said = build("1.0", "9.0")
    assert code == 3 and "build.log" in said
    installed = (project.path / ".perfwatch/build").rglob("solver.py")
    finished = {file: file.stat().st_mtime_ns for file in installed}

    assert build("1.0", "2.0")[0] == 0

    assert finished and finished == {file: file.stat().st_mtime_ns for file in finished}


@pytest.mark.long
def test_run_backfills_in_steps_and_skips_what_is_stored(project, cli):
    first = project.git("rev-parse", "HEAD")
    commits = [project.commit({"src/app.py": f"COST = {10**n}"}) for n in range(1, 6)]

    def measured(**options):
        return [commits.index(run.commit) for run in perfwatch.run(f"{first}..main", **options)]

    assert measured(steps=2) == [0, 4]
    assert measured(budget=0.001) == [2]
    assert measured(skip_existing=True) == [1, 3]
    assert measured(skip_existing=True) == []
    assert cli("run", "--steps", "0", cwd=project.path).returncode == 2


@pytest.mark.long
def test_bisect_ends_with_the_causes(project, cli):
    def commit(seconds):
        app = f"import time\ndef solve():\n    time.sleep({seconds})\n    return {seconds}\n"
        return project.commit({"src/app.py": app})

    suite = "import app\ndef track_solve():\n    return app.solve()\ntrack_solve.unit = 'seconds'"
    project.commit({"benchmarks/__init__.py": suite})
    good, _, slow, bad = commit(0.005), commit(0.005), commit(0.05), commit(0.05)

    done = cli("bisect", "track_solve", good, bad, cwd=project.path)

    assert slow[:8] in done.stdout
    assert "solve (src/app.py:2, edited here) went from" in done.stdout
    stored = cli("compare", f"{slow}~1", slow, "--format", "json", cwd=project.path)
    assert json.loads(stored.stdout)["rows"][0]["causes"][0]["name"] == "solve"
