"""`publish` and `preview`, by the files that they write. test_site_browser.py clicks through."""

import json
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
import requests

import perfwatch
from perfwatch.dashboard import comparison_pages, overview
from perfwatch.report import addresses
from perfwatch.report.addresses import ForgeLinks, find_links

from ..support.stores import START

MARKUP = '../</script><img src="x"><a href="y">é\x01</a>'
ATOM = "{http://www.w3.org/2005/Atom}"


class Page(HTMLParser):
    """Its text is what a reader sees before any script runs."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.data, self._parts, self._hidden = [], [], None, [], None
        self.feed(Path("site", path).read_text())
        self.text = " ".join("".join(self._parts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]
        self._parts.append(" " * (tag in ("td", "dd", "small", "span")))
        if not self._hidden and (tag in ("script", "style") or ("hidden", None) in attributes):
            self._hidden = tag

    def handle_endtag(self, tag):
        if tag == self._hidden:
            self._hidden = None

    def handle_data(self, data):
        if self._hidden == "script":
            self.data = json.loads(data)  # the last is the page's own
        elif not self._hidden:
            self._parts.append(data)


def published(path="index.html"):
    perfwatch.publish("site")
    return Page(path)


def incident(place=0):
    """The page of one, by its place in the report."""
    return Page(addresses.incident_page(perfwatch.changes().every_incident[place].id))


def pages(folder):
    return [Page(path.relative_to("site")) for path in sorted(Path("site", folder).glob("*.html"))]


def feed():
    return ElementTree.parse("site/regressions.xml").findall(f"{ATOM}entry")


def snapshot(folder="site"):
    return {
        path: path.read_bytes()
        for path in Path(folder).rglob("*")
        if path.is_file() and path.suffix != ".lock"
    }


def levels(*stretches):
    return [level for level in stretches for _ in range(8)]


def test_an_empty_database_says_what_to_run():
    assert "perfwatch run" in published().text and feed() == []
    assert "perfwatch continuous" in Page("pull-requests.html").text


def test_open_regressions_lead_with_the_worst_on_top(local, make):
    series = {"old": levels(1, 3, 3), "new": levels(1, 1, 1.1), "gain": levels(2, 1, 1)}
    local.add(*make.runs(series | {"mended": levels(1, 2, 1)}, noise=0))
    text = published().text
    assert "2 open regressions" in text
    assert re.findall(r"Step at (\w+).*?▲ (.+?) (old|new)", text) == [
        (make.commit(8)[:8], "3.0x slower", "old"),
        (make.commit(16)[:8], "+10.0%", "new"),
    ]
    assert "2 open regressions" in "".join(ElementTree.parse("site/badge.svg").getroot().itertext())
    step = incident()
    assert "1 regressed, 1 recovered, 1 improved" in step.text and "svg" in step.tags
    assert f"The likely cause is the code of {make.commit(8)[:8]}" in step.text
    assert f"perfwatch bisect old {make.commit(7)[:12]} {make.commit(8)[:12]}" in step.text


@pytest.mark.parametrize("way", ["commit", "pull_request", "label"])
def test_an_accepted_regression_closes(local, make, write, way):
    accepted = "worth it" if way == "label" else None
    merge = {"source": "perfwatch", "merged_pull_request": 7, "accepted": accepted}
    local.add(*make.runs({"a": levels(1, 2)}, run=lambda n: merge if n == 8 else {}))
    if way != "label":
        assert "1 open regression" in published().text
        named = {"commit": f'"{make.commit(8)[:8]}"', "pull_request": 7}[way]
        write("perfwatch.toml", f'[[accepted]]\n{way} = {named}\nreason = "worth it"'.encode())
    assert "No open regressions" in published().text
    assert "accepted: worth it" in incident().text


def test_the_feed_keeps_an_entrys_identity_as_history_grows(local, make, write):
    write("perfwatch.toml", b'[site]\nurl = "https://example.org/perf"')
    runs = make.runs({"a": levels(1, 2, 3), "gain": levels(2, 1, 1)}, noise=0)
    local.add(*runs[:16])
    perfwatch.publish("site")
    [first] = feed()
    local.add(*runs[16:])
    perfwatch.publish("site")
    newer, older = feed()
    assert first.findtext(f"{ATOM}id") == older.findtext(f"{ATOM}id") != newer.findtext(f"{ATOM}id")
    assert older.findtext(f"{ATOM}title") == f"Step at {make.commit(8)[:8]}: a 2.0x slower"
    assert older.findtext(f"{ATOM}updated") == "2024-01-09T00:00:00+00:00"
    address = (
        f"https://example.org/perf/{addresses.incident_page(perfwatch.changes().incidents[0].id)}"
    )
    assert older.find(f"{ATOM}link").get("href") == address


def test_a_silent_runner_is_named_unless_it_is_retired(local, make, write):
    now = datetime.now(UTC)
    for machine, days in {"busy": 1, "silent": 10, "sold": 10}.items():
        local.add(make.run(0, machine=machine, measured_at=now - timedelta(days=days)))
    write("perfwatch.toml", b'[site]\nretired = ["sold"]')
    assert re.findall(r"(\w+) has sent no results", published().text) == ["silent"]


def test_the_costliest_incidents_lead_and_the_newest_is_in_sight(local, make):
    series = {f"s{n}": [1] * 8 * (n + 1) + [5 - n / 2] * 8 * (8 - n) for n in range(8)}
    local.add(*make.runs(series | {f"flat{n}": [1] * 72 for n in range(9)}, noise=0))
    found = re.findall(r"(The newest: )?Step at (\w+)", published().text)
    assert found[:2] == [("The newest: ", make.commit(64)[:8]), ("", make.commit(8)[:8])]
    assert len(found) <= 7


def test_a_drivers_step_does_not_blame_the_commit(local, make):
    def run(number):
        return {"facts": {"driver": "550" if number < 8 else "560"}}

    local.add(*make.runs({"a": levels(1, 2)}, run=run))
    perfwatch.publish("site")
    step = incident()
    assert "The cause is a change of the driver, not of the code: driver 550 → 560" in step.text
    assert "driver 550 → 560" in Page("changes.html").text


@pytest.mark.parametrize(
    ("later", "overview_says", "page_says", "title_ends"),
    [
        ([], "No open regressions.*Not yet confirmed: Step", "may turn out", "(not yet confirmed)"),
        ([1] * 8, "No open regressions", "withdrawn: it did not last", "(withdrawn)"),
        ([3] * 7 + [1.04] * 8, r"▲ \+4.0% now; at first 3.0x slower", "+4.0%", "3.0x slower"),
        ([3] * 7 + [1] * 8, "No open regressions", "1 recovered", "(closed)"),
        ([3] * 7 + [4.5] * 8, "2 open regressions in 1 series", "1 regressed", "3.0x slower"),
    ],
)
def test_what_became_of_a_jump_is_shown_under_its_first_address(
    local, make, later, overview_says, page_says, title_ends
):
    runs = make.runs({"a": [1] * 8 + [3] + later}, noise=0)
    local.add(*runs[:9])
    perfwatch.publish("site")
    [first] = feed()
    local.add(*runs[9:])
    overview = published()
    assert re.search(overview_says, overview.text)
    assert page_says in Page(first.find(f"{ATOM}link").get("href")).text
    assert feed()[-1].findtext(f"{ATOM}id") == first.findtext(f"{ATOM}id")
    assert feed()[-1].findtext(f"{ATOM}title").endswith(title_ends)
    if later[-1:] == [4.5]:
        assert overview.data["rows"][0]["size"] == "4.5x slower"


def test_incidents_that_become_one_keep_one_entry_and_the_other_page_leads_there(local, make):
    def runs(machine):
        found = make.runs({"a": levels(1, 1, 2, 2)}, run=lambda n: {"machine": machine})
        return found if machine == "one" else [*found[:14], *found[17:]]

    early = make.run(14, make.result("a", 2.0), machine="two", measured_at=START)
    local.add(*runs("one"), *runs("two"), early)
    perfwatch.publish("site")
    before = {
        entry.findtext(f"{ATOM}id"): entry.find(f"{ATOM}link").get("href") for entry in feed()
    }
    local.add(*(make.run(14, make.result("a", 1 + n / 1000), machine="two") for n in range(2)))
    perfwatch.publish("site")
    [entry] = feed()
    kept = before.pop(entry.findtext(f"{ATOM}id"))
    [other] = before.values()
    assert kept == entry.find(f"{ATOM}link").get("href") and f"../{kept}" in Page(other).links


def test_a_machine_counts_every_failing_series_and_many_warnings_are_folded(local, make):
    local.add(
        make.run(0, make.result(value=None), make.result("b"), environment="old"), make.run(1)
    )
    assert "1 of 3 failed" in published("machines.html").text
    local.add(*(make.run(1, machine=f"m{n}", measured_at=START) for n in range(9)))
    assert "10 runners need attention" in published().text
    assert re.search(r"<details[^>]*runners[^>]*(?<! open)>", Path("site/index.html").read_text())


def test_no_page_grows_with_the_number_of_series(local, make, monkeypatch):
    def sizes(series):
        for number in range(16):
            value = 1.0 + (number >= 8)
            results = (make.result("a", value, {"n": str(n)}) for n in range(series))
            local.add(make.run(number, *results, machine=f"m{series}"))
        perfwatch.publish("site")
        return max(path.stat().st_size for path in Path("site").rglob("*.html"))

    monkeypatch.setattr("perfwatch.dashboard.pages.FIRST_ROWS", 60)
    assert sizes(60) * 1.5 > sizes(180)


def test_a_machine_is_judged_by_its_latest_runs(local, make):
    def measured(number):
        return {"measured_at": datetime(2025, 3, 1, tzinfo=UTC) + timedelta(hours=number)}

    values = [1.0, 1.01, 0.99] * 130 + [1.3, 0.7, 1.0] * 5
    local.add(*make.runs({"a": values}, noise=0, run=measured))
    failed = make.result(value=None)
    local.add(make.run(0, machine="old"), *(make.run(n, failed, machine="old") for n in (1, 2)))
    text = published("machines.html").text
    assert "gpu 2025-03-17 none failed ±30.0%" in text and "old not recorded all failed" in text
    assert "On old every benchmark has failed since 2024-01-02, in its last 2 commits" in text


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ('[site]\nretired = ["gpx"]', "no machine is called 'gpx'; did you mean 'gpu'?"),
        ('reference = "openacc"', "no stored run has the label 'openacc'"),
    ],
)
def test_a_setting_that_names_nothing_is_pointed_out(local, make, write, caplog, setting, words):
    local.add(make.run(0))
    write("perfwatch.toml", setting.encode())
    assert words in published().text and words in caplog.text


def test_a_pull_requests_files_do_not_change_with_the_rest_of_the_site(local, make):
    def own_files():
        perfwatch.publish("site")
        found = snapshot("site/comparisons") | snapshot("site/charts")
        return {path: found[path] for path in found if path.name.startswith(make.commit(1)[:8])}

    local.add(make.paired(0, 1, pull_request=7))
    before = own_files()
    local.add(make.run(0), make.paired(0, 2, pull_request=7))
    assert own_files() == before and len(before) == 2
    assert Page("pull-requests.html").text.count("superseded") == 1


def test_a_range_of_commits_has_a_link_on_each_forge():
    assert ForgeLinks("r/commit/").range("a", "b") == "r/compare/a...b"
    assert ForgeLinks("r/-/commit/").range("a", "b") == "r/-/compare/a...b"
    assert ForgeLinks().range("a", "b") is None


def test_a_series_that_fails_is_on_the_overview(local, make):
    local.add(make.run(0), make.run(1, make.result(value=None)))
    assert f"fails suite.time_a last good at {make.commit(0)[:8]}" in published().text


def test_a_machine_shows_hardware_drivers_noise_and_roofline(local, make):
    def run(number):
        driver = "550" if number < 10 else "560"
        return {"facts": {"gpu": "H100", "driver": driver, "peak_gb_per_s": 3000}}

    def result(number):
        return {"facts": {"gb_per_s": 1500.0 if number == 19 else 1.0, "copy_share": 0.6}}

    local.add(*make.runs({"a": [0.97, 1.0, 1.0, 1.03] * 5}, noise=0, run=run, result=result))
    text = published(addresses.machine_page("gpu")).text
    for words in ("GPU H100", "Driver 560", "driver 550 → 560", "±3.0%", "a 1,500.0 60% 50%"):
        assert words in text


def test_pull_requests_and_branches_are_compared(local, make):
    local.add(make.run(0), make.run(1), make.run(2, make.result(value=3.0), branch="topic"))
    local.add(*(make.paired(4, 3, name, (n, 2), pull_request=7) for n, name in enumerate("ab", 1)))
    perfwatch.publish("site")
    found = {page.text.partition(" · ")[0]: page for page in pages("comparisons")}
    assert "Worse: 2 regressed" in found["Pull request 7"].text
    assert "1.00 s 3.00 s 3.0x slower" in found["Branch topic"].text


def test_what_a_comment_links_to_is_published_for_each_suite(local, make):
    first, second = (make.paired(0, 1, name, pull_request=7) for name in "ab")
    second = replace(second, settings=replace(second.settings, patterns=("b",)))
    local.add(first, second)
    whole = perfwatch.compare(make.commit(0), make.commit(1))
    assert "Worse: 2 regressed" in published(addresses.comparison_page(whole)).text
    images = {addresses.comparison_image(c) for c in (first.comparison, second.comparison, whole)}
    assert len(images) == 3
    for image in images:
        assert ElementTree.parse(Path("site", image)).getroot().tag.endswith("svg")


def test_a_push_of_countless_suites_gets_a_bounded_number_of_addresses(local, make, monkeypatch):
    monkeypatch.setattr(comparison_pages, "MAX_PARTS", 2)
    runs = (make.paired(0, 1, name, pull_request=7) for name in "abcd")
    local.add(
        *(replace(r, settings=replace(r.settings, patterns=(str(n),))) for n, r in enumerate(runs))
    )
    perfwatch.publish("site")
    assert len(snapshot("site/charts")) <= 3


def test_names_stay_text_and_every_link_stays_inside(local, make):
    def result(number):
        return {"params": {MARKUP: MARKUP}, "unit": MARKUP}

    series = dict.fromkeys([MARKUP, MARKUP.upper(), "x" * 500], levels(1, 2))
    local.add(*make.runs(series, result=result, run=lambda n: {"machine": MARKUP}))
    local.add(make.paired(15, 16, MARKUP, branch=MARKUP), make.run(3, make.result("never", None)))
    assert MARKUP in published().text and len(pages("benchmarks")) == 4
    assert MARKUP.replace("\x01", "\ufffd") in feed()[0].findtext(f"{ATOM}content")
    for path in Path("site").rglob("*.html"):
        page = Page(path.relative_to("site"))
        assert "img" not in page.tags
        for link in {link.partition("#")[0] for link in page.links} - {"data:,", ""}:
            target = (path.parent / link).resolve()
            assert target.is_file() and target.is_relative_to(Path("site").resolve())


def test_odd_values_get_pages(local, make):
    series = {"zero": [0.0] * 16, "signed": levels(-1, 1), "huge": levels(1e-300, 1e300)}
    local.add(*make.runs(series, noise=0, result=lambda n: {"unit": "points"}))
    local.add(make.run(17, date=None, machine="undated"))
    rows = published().data["rows"]
    assert len(rows) == 4 and all(re.fullmatch(r"M[\d ]+", row["path"]) for row in rows)


@pytest.mark.parametrize(
    ("setting", "remote", "commit", "pull_request"),
    [
        (None, "git@github.com:o/r.git", "https://github.com/o/r/commit/c", "/o/r/pull/7"),
        (None, "https://u:token@gitlab.org/g/r", "https://gitlab.org/g/r/-/commit/c", "requests/7"),
        ("https://github.com/o/r/commit", None, "https://github.com/o/r/commit/c", "/o/r/pull/7"),
        ("javascript:alert(1)//", "/srv/git/r", None, None),
        ("http://github.com/owner/project/commit/", None, None, None),
    ],
)
def test_links_come_from_asvs_setting_or_the_remote(setting, remote, commit, pull_request):
    links = find_links(setting, remote)
    assert links.commit("c") == commit
    assert links.pull_request(7).endswith(pull_request) if commit else not links.pull_request(7)


def test_publishing_removes_its_old_data_keeps_its_addresses_and_touches_nothing_else(
    local, make, write
):
    local.add(make.run(0, make.result("old")))
    kept = [write("site/CNAME", b"mine"), write("site/benchmarks/notes.html", b"mine")]
    perfwatch.publish("site")
    data = set(Path("site/data").iterdir())
    write("perfwatch.toml", b'[renamed]\nold = "new"')
    perfwatch.publish("site")
    assert "no longer built" in Page(addresses.benchmark_page("old")).text
    assert not all(path.exists() for path in data)
    assert [path.read_text() for path in kept] == ["mine"] * 2


def test_publishing_again_writes_only_what_has_changed(local, make):
    local.add(*make.runs({"a": levels(1, 2)}))
    perfwatch.publish("site")
    step, benchmark = (
        Path("site", addresses.incident_page(perfwatch.changes().incidents[0].id)),
        Path("site", addresses.benchmark_page("a")),
    )
    before, text = step.stat().st_ino, benchmark.read_text()
    benchmark.write_text("damaged")
    perfwatch.publish("site")
    assert (step.stat().st_ino, benchmark.read_text()) == (before, text)


def test_a_site_that_grew_run_by_run_is_the_same_as_a_fresh_one(local, make, write, monkeypatch):
    def files(folder):
        perfwatch.publish(folder)
        found = {path.relative_to(folder): text for path, text in snapshot(folder).items()}
        return {path: found[path] for path in found if path.stem not in times}

    def rendered_anew():
        before = {path: path.stat().st_ino for path in snapshot()}
        assert files("site") == files("fresh")
        shutil.rmtree("fresh")
        return {path for path in snapshot() if path.stat().st_ino != before.get(path)}

    times = ".perfwatch-site", "regressions"
    monkeypatch.setattr("perfwatch.dashboard.benchmarks.BLOCK", 16)
    runs = make.runs({"a": levels(1, 2, 2, 2, 2, 2, 1), "b": levels(1, 1, 1, 1, 1, 3, 3)}, noise=0)
    local.add(*runs[:3], *runs[4:18])
    perfwatch.publish("site")
    page = Path("site", addresses.incident_page(perfwatch.changes().incidents[0].id))
    local.add(*runs[18:35])
    assert page in rendered_anew()  # its small chart has grown
    local.add(runs[35])
    changed = rendered_anew()
    series = [Page(addresses.benchmark_page(name)).data["series"][0] for name in "ab"]
    assert {page, *(Path("site", one["files"][1]) for one in series)}.isdisjoint(changed)
    for added in (runs[3:4], runs[36:], [make.run(55, machine="other")]):
        local.add(*added)
        assert page in rendered_anew()
    for settings in ('[[accepted]]\ncommit = "{}"\nreason = "exact"', 'reference = "x=y"'):
        write("perfwatch.toml", settings.format(make.commit(8)).encode())
        assert page in rendered_anew()


def test_a_step_that_moves_keeps_its_feed_entry_and_its_page(store, make):
    runs = make.runs({"a": levels(1, 2)})
    store.add(*runs[:8], *runs[10:])
    perfwatch.publish("site", db=store.location)
    [first] = feed()
    shutil.rmtree(".perfwatch/cache")
    shutil.rmtree("site")
    store.add(*runs[8:10])
    perfwatch.publish("site", db=store.location)
    old = Page(first.find(f"{ATOM}link").get("href"))
    assert f"Step at {make.commit(8)[:8]}" in old.text
    assert [entry.findtext(f"{ATOM}id") for entry in feed()] == [first.findtext(f"{ATOM}id")]


def test_prune_takes_only_the_samples_of_pull_requests_whose_pages_are_gone(store, make, write):
    write("perfwatch.toml", b"[site]\ncomparisons = 1")
    own = make.run(0, make.result(samples=((1.0,),)))
    store.add(own, make.paired(0, 1), *(make.paired(0, n, pull_request=n) for n in (2, 3)))
    assert [perfwatch.prune(db=store.location) for _ in range(2)] == [1, 0]
    first, *paired = store.records()
    assert first == own and [bool(one.pairs[0][1].results[0].samples) for one in paired] == [
        True,
        False,
        True,
    ]
    assert perfwatch.compare(make.commit(0), make.commit(2), db=store.location).has_regression


def test_somebody_elses_index_is_not_overwritten(write):
    write("site/index.html", b"mine")
    with pytest.raises(perfwatch.InputError, match="did not write it"):
        perfwatch.publish("site")
    assert snapshot() == {Path("site/index.html"): b"mine"}


def test_a_failed_build_leaves_the_last_site(local, make, monkeypatch):
    local.add(make.run(0))
    perfwatch.publish("site")
    before = snapshot()
    local.add(make.run(1))
    monkeypatch.setattr(overview, "series_rows", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        perfwatch.publish("site")
    assert snapshot() == before


def test_preview_serves_on_loopback_until_interrupted(local, make):
    local.add(make.run(0))
    command = [sys.executable, "-m", "perfwatch", "preview"]
    # A shell starts background jobs with interrupts ignored, and children inherit that.
    with (
        subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as server,
        requests.Session() as session,
    ):
        try:
            address = re.search(r"http://127\.0\.0\.1:(\d+)/", server.stdout.readline())
            session.trust_env = False
            assert "suite.time_a" in session.get(address[0], timeout=60).text
            with pytest.raises(perfwatch.OperationError, match="another --port"):
                perfwatch.preview(".perfwatch/site", port=int(address[1]))
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 0


def test_preview_of_a_folder_without_a_site_says_what_to_run():
    with pytest.raises(perfwatch.InputError, match="perfwatch publish"):
        perfwatch.preview("nowhere")


@pytest.mark.slow
def test_the_wheel_ships_the_templates_and_migrations(checkout, tmp_path, cli, asv_file):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path / "dist"]
    subprocess.run(build, cwd=checkout, check=True, capture_output=True)
    [wheel] = (tmp_path / "dist").iterdir()
    # `python -m` looks in the current folder first, so this copy is the one that runs.
    zipfile.ZipFile(wheel).extractall(tmp_path)
    assert (tmp_path / "perfwatch/site/static/chart.js").is_file()
    assert cli("ingest", asv_file(0, {"time_a": [[1.0]]})).returncode == 0
    assert cli("publish", "-o", "out").returncode == 0
    assert "time_a" in (tmp_path / "out/index.html").read_text()
