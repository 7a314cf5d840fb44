"""`bisect`: the search with scripted answers, and once with real builds and measurements."""

import json

import pytest

import perfwatch
from perfwatch.model import Row, Verdict
from perfwatch.project.git import Repository
from perfwatch.project.git.moves import commit_at, moves, way_of
from perfwatch.report.changes import format_bisection_text
from perfwatch.verdicts.bisection import narrow

NO_BUILD = "it does not build"


def search(costs):
    """A commit costs a number, fails (None), or does not build. Returns the measurements too."""
    asked = []

    def measure(base, head):
        asked.append(head)
        before, after = costs[int(base)], costs[int(head)]
        if after == NO_BUILD:
            return NO_BUILD
        ratio = after and after / before
        if after is None or ratio > 1.02:
            verdict = Verdict.REGRESSED if after else Verdict.BROKEN
        else:
            verdict = Verdict.IMPROVED if ratio < 0.98 else Verdict.UNCHANGED
        place = {"side": head, "machine": "m", "environment": "e", "unit": "seconds"}
        return Row(
            benchmark="a", params={}, base=before, head=after, ratio=ratio, verdict=verdict, **place
        )

    commits = [str(number) for number in range(len(costs))]
    return narrow(commits, measure(commits[0], commits[-1]), measure), asked


@pytest.mark.parametrize("after", [1.2, 0.5, None])
@pytest.mark.parametrize("culprit", [1, 2, 17, 32])
def test_any_commit_is_found_in_few_measurements(culprit, after):
    found, asked = search([1.0] * culprit + [after] * (33 - culprit))
    assert (found.commit, found.reason) == (str(culprit), None) and len(asked) <= 7
    assert found.got_worse == (after != 0.5)


def test_commits_that_give_no_answer_are_stepped_over():
    found, _ = search([1, 1, 1, None, NO_BUILD, 1, 1.2, 1.2, 1.2])
    assert found.commit == "6" and found.skipped == {"4": NO_BUILD, "3": "the benchmark is broken"}


def test_a_step_behind_commits_that_do_not_build_names_them_all():
    found, _ = search([1, 1, NO_BUILD, NO_BUILD, 1.2, 1.2])
    assert (found.commit, found.candidates) == (None, ("2", "3", "4"))
    assert "Candidates: 2, 3, 4" in format_bisection_text(found)


def test_a_step_that_does_not_reproduce_ends_the_search():
    found, asked = search([1, 2, 1.01])
    assert (found.commit, found.got_worse, asked) == (None, False, ["2"])
    assert "does not reproduce" in format_bisection_text(found)


def test_a_drift_is_blamed_on_no_commit():
    found, _ = search([1.005**n for n in range(40)])
    assert found.commit is None and "spread over several commits" in found.reason


def test_the_larger_of_two_steps_is_named_as_a_part():
    found, _ = search([1, 1, 1.1, 1.1, 1.1, 1.25, 1.25])
    assert found.commit == "5" and "only a part" in found.reason


@pytest.fixture
def project(repository, monkeypatch):
    monkeypatch.chdir(repository.path)
    install = "import shutil, site; shutil.copy('app.py', site.getsitepackages()[0])"
    settings = {
        "version": 1,
        "project": "app",
        "repo": ".",
        "environment_type": "virtualenv",
        "build_command": ["python app.py"],
        "install_command": [f'python -c "{install}"'],
        "uninstall_command": [],
    }
    suite = (
        "import app\n"
        "def track_cost(n): return n * app.COST\n"
        "track_cost.params, track_cost.param_names = [[2]], ['n']\n"
    )
    files = {"asv.conf.json": json.dumps(settings), "benchmarks/__init__.py": suite}
    sources = ["COST = 100", "COST = 100", "no Python", "COST = 100", "COST = 150"]
    return [repository.commit(files | {"app.py": source}) for source in sources]


def test_the_older_commit_comes_first(project):
    with pytest.raises(perfwatch.InputError, match="not an ancestor"):
        perfwatch.bisect("track_cost", project[-1], project[0])


@pytest.mark.slow
def test_real_commits_are_built_and_measured(project, repository, cli):
    arguments = ("bisect", "track_cost(n=2)", project[0])
    done = cli(*arguments, "main", "--format", "json", cwd=repository.path)
    found = json.loads(done.stdout)
    assert (done.returncode, found["commit"]) == (1, project[4])
    assert found["skipped"] == {project[2]: NO_BUILD}
    assert found["confirmation"]["ratio"] == pytest.approx(1.5)
    done = cli(*arguments, project[3], cwd=repository.path)
    assert done.returncode == 3 and "does not reproduce" in done.stderr


def timer(milliseconds):
    return f"""echo '{{"step": {{"latency": {{"value": {milliseconds}}}}}}}' > $PERFWATCH_OUTPUT"""


@pytest.fixture
def library(new_repository, tmp_path):
    library = new_repository(tmp_path / "library")
    costs = enumerate([1, 1, 2, 2])
    library.commits = [library.commit({"cost.sh": f"{timer(cost)} #{at}"}) for at, cost in costs]
    return library


@pytest.mark.slow
def test_it_goes_on_through_the_commits_of_a_submodule(repository, library, monkeypatch):
    monkeypatch.chdir(repository.path)
    repository.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    ends = []
    for revision in (library.commits[0], library.commits[-1]):
        repository.git("-C", "lib", "checkout", "--quiet", revision)
        settings = "command = 'sh lib/cost.sh'\nunit = 'ms'"
        ends.append(repository.commit({"perfwatch.toml": settings, "notes": revision}))

    found = perfwatch.bisect("step", *ends)

    assert (found.commit, found.dependency) == (ends[1], "lib")
    assert found.inside.commit == library.commits[2]
    assert f"The commit is {library.commits[2]}" in format_bisection_text(found)
    assert repository.git("status", "--porcelain") == ""


@pytest.mark.slow
def test_it_goes_on_through_the_commits_of_a_git_pin(repository, library, monkeypatch):
    monkeypatch.chdir(repository.path)
    settings = "command = 'sh cost.sh'\nbuild_command = 'sh install.sh'\nunit = 'ms'"
    install = "IFS=+@ read -r _ _ url ref < pins; git -C ${url#file://} show $ref:cost.sh > cost.sh"
    files = {"perfwatch.toml": settings, "install.sh": install}
    pins = (f"lib @ git+{library.path.as_uri()}@{library.commits[at]}\n" for at in (0, -1))
    ends = [repository.commit(files | {"pins": pin}) for pin in pins]

    found = perfwatch.bisect("step", *ends)

    assert (found.commit, found.dependency) == (ends[1], "library")
    assert found.inside.commit == library.commits[2]


@pytest.mark.parametrize(
    "pin",
    [
        "lib @ git+{url}@{revision}#egg=lib\r\n",
        'dependencies = ["lib[all] @ git+{url}@{revision}"]\n',
        'lib = {{ git = "{url}", {key} = "{revision}" }}\n',
        'source = {{ git = "{url}?{key}={revision}#{commit}" }}\n',
    ],
)
def test_a_git_pin_is_followed_and_rewritten(repository, library, tmp_path, pin):
    def text(revision, commit, key="rev"):
        own = pin.format(url=library.path.as_uri(), revision=revision, commit=commit, key=key)
        return f"other @ git+https://example.invalid/other.git@v2\n{own}"

    first, middle, *_, last = library.commits
    library.git("tag", "v2")
    old, new = (
        repository.commit({"pins": one}) for one in (text(first, first), text("v2", last, "tag"))
    )
    project = Repository(repository.path)

    (move,) = moves(project, old, new)

    assert move.name == "library" and way_of(move, tmp_path / "clones") == library.commits
    (content,) = project.contents(commit_at(project, new, move, middle), ["pins"])
    assert content.decode() == text(middle, middle)
