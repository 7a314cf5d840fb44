"""Which edits may go into a finished build."""

import json
import subprocess
import sys

import pytest

from perfwatch.measure.build import updates

SITE = "lib/python3.11/site-packages"


@pytest.fixture
def built(tmp_path):
    files = {"app/__init__.py": "", "app/grid.py": "old", "app/fast.py": "old"}
    files = {f"{top}/{name}": text for name, text in files.items() for top in ("source/src", SITE)}
    files |= {f"{SITE}/{name}": "old" for name in ("app/fast.cpython-311.so", "grid.py")}
    files |= {f"{SITE}/app/__pycache__/grid.cpython-311.pyc": "", "asv-install-status.json": ""}
    files[f"{SITE}/app-1.dist-info/RECORD"] = "app/__init__.py,,\n"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "before", "found"),
    [
        ("src/app/grid.py", b"old", "app/grid.py"),
        ("src/app/new.py", None, "app/new.py"),
        ("src/app/grid.py", b"what the build rewrote", None),
        ("src/app/fast.py", b"old", None),
        ("src/new.py", None, None),
    ],
)
def test_only_a_file_that_was_installed_as_it_is_can_be_replaced(built, name, before, found):
    copy = updates.installed_copy(built, name, before, built / "source")
    assert copy == (found and built / SITE / found)


def test_what_a_build_runs_or_compiles_is_built(repository, tmp_path):
    built = ["setup.py", "app/kernel.cu", "app/tables.py", "app/weights.py"]
    copied = ["app/builder/grid.py", "app/eights.py"]
    rules = {"cpp/CMakeLists.txt": "COMMAND python ../app/weights.py", "README": "grid.py"}
    repository.commit(dict.fromkeys([*built, *copied], "") | rules)
    variables = {"PYTHONDONTWRITEBYTECODE": "1"} | updates.BUILD_VARIABLES
    build = [sys.executable, "-c", "import app.tables"]
    subprocess.run(build, cwd=repository.path, env=variables, check=True)
    updates.note_imports(tmp_path, [repository.path])
    updates.note_imports(tmp_path, [])  # a build that asv has cached runs nothing
    imported = updates.noted_imports(tmp_path)
    found = [one for one in built + copied if updates.can_be_copied(one, repository.path, imported)]
    assert found == copied


def test_a_file_is_left_out_only_if_the_projects_own_record_has_nothing_like_it(built):
    info = built / SITE / "app-1.dist-info"
    (info / "RECORD").write_text("app/grid.py,,\napp/fast.cpython-311.so,,\n")
    assert not updates.is_left_out(built, "examples/plot.py")
    (info / "direct_url.json").write_text(json.dumps({"url": (built / "app.whl").as_uri()}))
    names = ["examples/plot.py", "lib/grid.py", "lib/fast.py"]
    assert [updates.is_left_out(built, name) for name in names] == [True, False, False]


def test_an_update_leaves_nothing_stale_for_python_pip_or_asv(built):
    app = built / SITE / "app"
    edits = {"grid.py": (b"old", b"new"), "new.py": (None, b"1"), "fast.py": (b"old", None)}
    updates.install(built, {app / name: updates.Edit(*edit) for name, edit in edits.items()})
    found = {file.name: file.read_text() for file in app.rglob("*.py*")}
    assert found == {"__init__.py": "", "grid.py": "new", "new.py": "1"}
    assert "app/new.py,," in (built / SITE / "app-1.dist-info/RECORD").read_text().split()
    assert not (built / "asv-install-status.json").exists()
