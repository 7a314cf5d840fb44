"""The site in Chromium, as a reader uses it."""

import contextlib
import csv
import json
import re
import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

import perfwatch
from perfwatch.report import addresses

from ..support.stores import START, Store

pytestmark = pytest.mark.slow

MARKUP = '=../</script><img src="x"><a href="y">é&amp;#;=1</a>'
FORGE = "https://example.invalid/team/solver"
PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
FILES = [
    f"/data/microscopy/resources/2019/tiles/sample_{n}_of_the_archive.ome.tiff" for n in range(35)
]


def main_runs(make, commits):
    """Pull request 7 slows one variant on one machine, at commit 20 of 40."""
    for machine, speed in (("gpu10", 2e-3), ("gpu1", 1e-3)):
        for number, commit in enumerate(commits):
            level = speed * (1 + 0.002 * (number * 7 % 5))
            slowed = 1.5 if number >= 20 and machine == "gpu1" else 1
            version = str(number >= 8)
            results = [
                make.result("diffusion", 2 * level, {"variant": "naive"}, version=version),
                make.result("diffusion", slowed * level, {"variant": "fused"}, version=version),
                make.result(
                    "advection", None if number == 5 else level * (0.75 if number >= 33 else 1)
                ),
                *(
                    make.result("read", level * (1 + n), {"file": name})
                    for n, name in enumerate(FILES)
                ),
            ]
            facts = {"driver": "550" if number < 30 else "560"}
            merge = {"source": "perfwatch", "merged_pull_request": 7 if number == 20 else None}
            yield make.run(number, *results, machine=machine, facts=facts, commit=commit, **merge)


def push(make, number, commits):
    """One row is 20% slower, and a hundred are as they were."""
    run = make.paired(19, number, "diffusion", pull_request=7)
    [(before, after)], [slower] = run.pairs, run.comparison.rows
    same = replace(slower, ratio=1.0, interval=(0.99, 1.01), verdict=perfwatch.Verdict.UNCHANGED)
    rows = (
        slower,
        *(replace(same, benchmark=f"k{n}", base=n + 2.0, head=n + 2.0) for n in range(100)),
    )
    comparison = replace(run.comparison, rows=rows, base=perfwatch.Side("main", commits[19]))
    return replace(
        run, pairs=((replace(before, commit=commits[19]), after),), comparison=comparison
    )


@pytest.fixture(scope="module")
def built(tmp_path_factory, make, new_repository):
    """One site for all tests that only read. An unmeasured commit, v1.0, comes before the step."""
    repository, commits = new_repository(tmp_path_factory.mktemp("project")), []
    for number in range(40):
        if number == 20:
            repository.git("commit", "--allow-empty", "-m", "Release", "--date=2024-01-20T12:00Z")
            repository.git("tag", "--annotate", "-m", "Release", "v1.0")
        date = (START + timedelta(days=number)).isoformat()
        repository.git("commit", "--allow-empty", "-m", f"Change {number}", f"--date={date}")
        commits.append(repository.git("rev-parse", "HEAD"))
    with contextlib.chdir(repository.path), pytest.MonkeyPatch.context() as patch:
        patch.delenv("PERFWATCH_DB", raising=False)
        asv = {"repo": ".", "branches": ["main"], "show_commit_url": f"{FORGE}/commit/"}
        Path("asv.conf.json").write_text(json.dumps(asv))
        Path("perfwatch.toml").write_text('reference = "openacc"')
        theirs = (
            make.result("advection", 1e-3),
            make.result("diffusion", 1e-3, {"variant": "fused"}),
        )
        reference = make.run(0, *theirs, label="openacc", commit=None)
        pushes = [push(make, number, commits) for number in (50, 51)]
        Store(None).add(*main_runs(make, commits), *pushes, reference)
        folder = perfwatch.publish("site").parent.resolve()

    def at(path, fragment=""):
        return f"{(folder / path).as_uri()}#{fragment}".removesuffix("#")

    pages = [addresses.comparison_page(one.comparison) for one in pushes]
    return SimpleNamespace(folder=folder, commits=commits, at=at, pushes=pages)


def view(page):
    """The page is asked, since `page.url` learns of a click only a little later."""
    fragment = page.evaluate("location.hash").removeprefix("#")
    return {key: " ".join(texts) for key, texts in parse_qs(fragment).items()}


def traces(page, kind):
    """The commits and values of each such path, read back from its pixels."""
    page.wait_for_selector("#chart svg")
    script = """kind => [...chart.querySelectorAll(`.${kind}`)].map(path => {
        const {figure} = navigation, {low, high, plot, scale} = figure;
        const places = [...path.getAttribute("d").matchAll(/[ML]([-\\d.]+) ([-\\d.]+)/g)];
        const value = up => scale === "log" ? low * (high / low) ** up : low + up * (high - low);
        return {
            x: places.map(([, x]) => Math.round(figure.positionAt(x)) + 0),
            y: places.map(([, , y]) => value(1 - y / plot.height)),
            colour: getComputedStyle(path).color,
        };
    })"""
    return page.evaluate(script, kind)


def positions(page, kind):
    return sorted(x for trace in traces(page, kind) for x in trace["x"])


def place_of(page, position, value):
    """In the window. The chart is scrolled into it."""
    page.wait_for_selector("#chart svg")
    script = """([position, value]) => {
        chart.scrollIntoView({block: "center"});
        const {x, y} = chart.querySelector(".plot").getBoundingClientRect();
        return [x + navigation.figure.x(position), y + navigation.figure.y({value})];
    }"""
    return page.evaluate(script, [position, value])


def drag(page, first, last):
    value = traces(page, "values")[0]["y"][0]
    page.mouse.move(*place_of(page, first, value))
    page.mouse.down()
    page.mouse.move(*place_of(page, last, value), steps=4)
    page.mouse.up()
    expect_range(page, first, last)


def expect_range(page, first, last):
    page.wait_for_function(f"String(navigation.figure?.range) === '{first},{last}'")


@pytest.fixture(params=["from disk", "under a sub-path"])
def overview(request, built):
    if request.param == "from disk":
        yield built.at("index.html")
        return
    (built.folder.parent / "index.html").write_text("another project")
    with perfwatch.preview(built.folder.parent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/site/"
        server.shutdown()


def test_from_a_regression_to_its_commit_comparison_and_machine(visit, overview, built):
    page, commit = visit(overview), built.commits[20]
    expect(page.locator("h1")).to_contain_text("1 open regression")
    page.locator(".finding").get_by_role("link", name="diffusion(variant=fused)").click()
    [values], [band], [steps] = (traces(page, kind) for kind in ("values", "band", "step"))
    assert values["x"] == list(range(40)) and steps["x"] == [20]
    assert values["y"][20] == pytest.approx(1.5e-3, rel=1e-3)
    assert (min(band["y"]), max(band["y"])) == pytest.approx((1e-3, 1.5e-3 * 1.008), rel=0.005)
    assert positions(page, "mark") == [8, 30]
    expect(page.locator("#marks")).to_contain_text(
        re.compile("550 → 560.*one of 2 commits.*regressed.*edited")
    )
    expect(page.locator("#commit")).to_contain_text("one of 2 commits")
    links = page.locator("#commit a")
    expect(links.first).to_have_attribute("href", f"{FORGE}/commit/{commit}")
    expect(links.nth(1)).to_have_attribute("href", f"{FORGE}/pull/7")

    page.locator("#legend").get_by_role("link", name="regressed").click()
    good = built.commits[19]
    expect(page.locator(".headline")).to_contain_text(f"after {good[:8]}, up to {commit[:8]}")
    expect(page.locator(".suspects")).to_contain_text(
        re.compile("Release.*Change 20.*request 7", re.S)
    )
    expect(page.locator("pre").first).to_contain_text(f"{good[:12]} {commit[:12]}")
    in_range = page.get_by_role("link", name="the commits in this range")
    expect(in_range).to_have_attribute("href", f"{FORGE}/compare/{built.commits[19]}...{commit}")
    page.get_by_role("link", name="its comparison before the merge").click()
    expect(page.locator(".headline")).to_have_text("Worse: 1 regressed, 100 unchanged")
    page.get_by_role("link", name="Machines").click()
    page.locator("table").get_by_role("link", name="gpu1", exact=True).click()
    expect(page.locator("main")).to_contain_text("driver 550 → 560")
    page.get_by_role("link", name="38 series").click()
    expect(page.locator("output")).to_have_text("38 series")


def test_a_view_that_was_clicked_together_can_be_shared(visit, built):
    def colours(page):
        return [trace["colour"] for trace in traces(page, "level")]

    page = visit(built.at(addresses.benchmark_page("diffusion")))
    assert len(traces(page, "values")) == 4
    before = colours(page)
    page.get_by_role("checkbox", name="naive").check()
    expect(page.locator("#legend tbody tr")).to_contain_text(["gpu1", "gpu10"])
    assert colours(page) == before[2:] and len(set(before)) == 4
    page.get_by_role("radio", name="log").check()
    page.mouse.click(*place_of(page, 12, traces(page, "values")[0]["y"][12]))
    expect(page.locator("#commit")).to_contain_text(built.commits[12][:8])
    expect(page.locator("#chart")).to_be_focused()
    drag(page, 6, 22)

    shared = visit(page.url)
    assert traces(shared, "values") == traces(page, "values")
    assert colours(shared) == colours(page)
    expect_range(shared, 6, 22)
    assert shared.evaluate("navigation.figure.scale") == "log"
    expect(shared.locator("#commit")).to_contain_text(built.commits[12][:8])


def test_a_zoom_can_be_undone_and_bounds_the_csv(visit, built):
    page = visit(built.at(addresses.benchmark_page("read"), f"commit={built.commits[30]}"))
    drag(page, 10, 19)
    expect(page.locator("#commit")).to_contain_text(built.commits[19][:8])
    assert len(downloaded(page)) == 12 * 10
    page.go_back()
    expect_range(page, 0, 39)
    drag(page, 10, 19)
    page.mouse.dblclick(*place_of(page, 15, 0.01))
    expect_range(page, 0, 39)


def test_two_clicks_beside_a_step_and_a_point_compare_their_commits(visit, built):
    page = visit(
        built.at(addresses.benchmark_page("diffusion"), "p.variant=fused&machine=gpu1"),
        viewport=PHONE["viewport"],
    )
    [step] = traces(page, "step")
    # The next commit's point is seven pixels away.
    for offset in (5, -5, 4):
        x, y = place_of(page, 20, step["y"][0])
        page.mouse.click(x + offset, y + offset)
        assert view(page)["commit"] == built.commits[20][:12]
    page.mouse.click(*place_of(page, 10, 1e-3))
    page.get_by_role("link", name=f"Compare {built.commits[10][:8]} with").click()
    page.wait_for_selector("#answer p")
    assert (view(page)["base"], view(page)["head"]) == (
        built.commits[10][:12],
        built.commits[20][:12],
    )
    expect(page.locator(".findings")).to_contain_text("+50.0%diffusion(variant=fused)")


def test_the_tooltip_names_what_a_click_chooses_and_its_machine_is_compared(visit, local, make):
    runs = make.runs({"a": [1.0, 2.0] * 60}, run=lambda n: {"machine": f"m{n % 2}"})
    local.add(
        *(replace(run, results=(replace(run.results[0], unit="ms/world-step"),)) for run in runs)
    )
    page = visit(
        perfwatch.publish("site").parent / addresses.benchmark_page("a"), viewport=PHONE["viewport"]
    )
    for number, value in ((30, 1.5), (60, 1.9), (90, 1.02)):
        x, y = place_of(page, number, value)
        page.mouse.move(x + 1, y)
        named = re.search(r"[0-9a-f]{8}", page.locator("#tip").inner_text().splitlines()[-1])[0]
        page.mouse.click(x + 1, y)
        assert view(page)["commit"].startswith(named)
    assert page.locator("#chart .plot").bounding_box()["width"] > 250
    page.goto(page.url.partition("#")[0] + f"#commit={make.commit(41)}")
    expect(page.locator("#commit")).to_contain_text(make.commit(41)[:8])
    page.get_by_role("link", name="Compare it with the one before").click()
    page.wait_for_selector("#answer p")
    assert (view(page)["base"], view(page)["base-on"]) == (make.commit(39)[:12], "m1, py3.12")
    expect(page.locator("td.verdict")).to_have_count(1)


def test_many_points_are_few_elements_and_follow_the_windows_width(visit, local, make):
    local.add(
        *make.runs({"a": [1.0] * 800}),
        *make.runs({"a": [2.0] * 800}, run=lambda n: {"machine": "b"}),
    )
    page = visit(perfwatch.publish("site").parent / addresses.benchmark_page("a"))
    assert [trace["x"] for trace in traces(page, "values")] == [list(range(800))] * 2
    assert page.locator("#chart *").count() < 100
    page.mouse.click(*place_of(page, 400, 2))
    assert view(page)["commit"] in {make.commit(number)[:12] for number in range(380, 420)}
    page.get_by_role("radio", name="last 50").check()
    expect(page.locator("#chart .join")).to_have_count(2)
    page.set_viewport_size(PHONE["viewport"])
    page.wait_for_function("chart.firstChild.viewBox.baseVal.width === chart.clientWidth")


def test_on_a_phone_each_tap_chooses_its_own_commit_and_long_values_fold(visit, built):
    page = visit(built.at(addresses.benchmark_page("read")), **PHONE)
    values = traces(page, "values")[0]["y"]
    assert page.locator("#chart").bounding_box()["y"] < 500
    for number in (5, 30, 17):
        page.touchscreen.tap(*place_of(page, number, values[number]))
        expect(page.locator("#commit")).to_contain_text(built.commits[number][:8])
    assert len(set(page.locator("#legend td.name").all_inner_texts())) == 12
    page.get_by_text("all of 35").tap()
    page.locator("label", has=page.get_by_title(FILES[34])).tap()
    expect(page.locator("#legend tbody tr")).to_have_count(2)


def test_a_view_that_shows_nothing_says_why(visit, built):
    address = addresses.benchmark_page("diffusion")
    page = visit(built.at(address, "commit=abcdef"))
    expect(page.locator("#problem")).to_have_text("Main has no measured commit “abcdef”.")
    page.goto(built.at(address, "p.variant=gone"))
    page.get_by_role("link", name="Show all series").click()
    expect(page.locator("#problem")).to_be_hidden()
    page.goto(built.at(address, f"last=5&commit={built.commits[3]}"))
    expect_range(page, 3, 39)


def test_the_keyboard_alone_finds_a_series_and_its_step(visit, built):
    page = visit(built.at("index.html"))
    page.keyboard.type("/FUSED")
    expect(page.locator(".series li")).to_have_text([re.compile("regressed"), re.compile("gpu10")])
    expect(visit(page.url).locator(".series li")).to_have_count(2)
    page.locator(".series li", has_text="regressed").get_by_role("link").press("Enter")
    assert len(traces(page, "values")) == 1
    while not page.evaluate("document.activeElement === chart"):
        page.keyboard.press("Tab")
    for key, number in (("ArrowUp", 20), ("ArrowLeft", 19), ("Enter", 19), ("Home", 0)):
        page.keyboard.press(key)
        expect(page.locator("#commit")).to_contain_text(built.commits[number][:8])
    expect(page.locator("#pair")).to_contain_text(f"with {built.commits[19][:8]}")


def test_incidents_are_ordered_searched_and_narrowed_to_the_open_ones(visit, built):
    page = visit(built.at("changes.html"))
    sizes = page.locator("tbody .number")
    expect(sizes).to_have_text([re.compile(r"^\+50"), re.compile("^-2")])
    page.get_by_role("radio", name="newest first").check()
    expect(sizes).to_have_text([re.compile("^-2"), re.compile(r"^\+50")])
    for query, size in ((built.commits[33], "^-2"), ("DIFFUSION", r"^\+50")):
        page.get_by_role("searchbox").fill(query)
        expect(sizes).to_have_text([re.compile(size)])
    page.get_by_role("searchbox").clear()
    page.get_by_role("radio", name="open").check()
    expect(visit(page.url).locator("tbody .number")).to_have_text([re.compile(r"^\+50")])


def test_a_comparison_draws_every_row_and_keeps_its_choices_in_the_address(visit, built):
    page = visit(built.at(built.pushes[0], "view=per-call"), **PHONE)
    expect(page.get_by_role("radio", name="Values")).to_be_checked()
    assert page.locator(".findings").bounding_box()["y"] < 500
    expect(page.locator(".findings")).to_contain_text("+15.0% to +25.0%")
    expect(page.locator("td.bars")).to_have_count(101)
    page.get_by_role("link", name="the latest push").tap()
    expect(page.locator("td.name a")).to_have_text(["diffusion"])
    expect(page.locator("#superseded")).to_be_hidden()
    page.get_by_role("checkbox", name="100 unchanged").tap()
    page.get_by_label("Filter by name").fill("K9")
    page.get_by_role("button", name="Head").tap()
    names = [f"k{n}" for n in (*range(99, 89, -1), 9)]
    expect(visit(page.url).locator("td.name")).to_have_text(names)
    page.get_by_role("button", name="Head").tap()
    expect(page.locator("td.name")).to_have_text(names[::-1])
    page.get_by_label("Filter by name").fill("nothing")
    page.get_by_role("button", name="Show all").tap()
    expect(page.locator("td.name")).to_have_count(101)


def test_the_stand_alone_page_says_the_same_with_scripts_and_without(visit, local, make):
    def side(label, *timers):
        results = (make.result(name, value, calls=calls) for name, value, calls in timers)
        local.add(make.run(0, *results, label=label))

    side("main", ("more", 1e-3, 100), (MARKUP, 2.5e-5, 1), ("slow", 0.4, 2), ("gone", 1200.0, 1))
    side("pr", ("more", 1e-3, 400), (MARKUP, 2.4e-5, 1), ("slow", 1.3, 2))
    side("acc", ("more", 2e-3, 400), ("slow", 0.04, 2))
    perfwatch.compare("main", "pr", reference="acc", html="site/out.html")
    address = Path("site/out.html").resolve().as_uri()
    page, plain = visit(address, offline=True), visit(address, java_script_enabled=False)
    more = page.locator("tr", has_text="more")
    expect(more).to_contain_text("100 → 400100 ms400 ms4.0x slower")
    page.get_by_label("Filter by name").fill("more")
    widths = np.array([bar.bounding_box()["width"] for bar in more.locator(".lane i").all()])
    assert widths / widths[1] == pytest.approx([8, 1, 4], rel=0.02)
    page.get_by_label("Filter by name").clear()
    page.get_by_role("radio", name="Time a call").press("Space")

    def figures(shown, selector):
        return sorted(text.strip() for text in shown.locator(selector).all_text_contents())

    columns = "td:is(.base, .head, .change, .reference, .speed-up)"
    assert figures(page, columns) == figures(plain, "td.number:not(:nth-child(2))")
    expect(plain.locator("td.name").filter(has_text=MARKUP)).to_have_count(1)
    expect(plain.locator("svg")).to_contain_text("400 ms in 400 calls")
    assert page.requested == [address]
    page.emulate_media(media="print")
    expect(more.locator(".lane i").first).to_have_css("print-color-adjust", "exact")


def test_any_two_commits_by_hash_tag_or_date_and_two_machines(visit, built):
    page = visit(built.at(addresses.COMPARE))
    expect(page.locator("#base-commit")).to_contain_text("Change 38")
    for side, text, found in (
        ("Base", "v1.0", "Change 19 · v1.0 was not"),
        ("Head", "2024-01-23", "Change 22"),
    ):
        page.get_by_label(side, exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(f"#{side.lower()}-commit")).to_contain_text(found)
    expect(page.locator(".headline")).to_contain_text("Worse: 1 regressed")
    page.get_by_role("button", name="Swap").click()
    expect(page.locator(".headline")).to_contain_text("No verdict: 1 improved")
    page.goto(built.at(addresses.COMPARE, "base=nonsense"))
    expect(page.locator("#answer")).to_contain_text("“nonsense” is no measured commit")
    page.goto(built.at(addresses.machine_page("gpu1")))
    page.get_by_role("link", name="gpu10, py3.12").click()
    expect(page.locator(".headline")).to_contain_text("gpu10 is 2.0x slower than gpu1")
    expect(page.locator("td.change").last).to_have_text("+33.3%")


def test_the_blueline_follows_main_against_a_labelled_reference(visit, built):
    page = visit(built.at(addresses.BLUELINE, "on=gpu1,+py3.12"))
    theirs, own = traces(page, "values")
    assert theirs["y"] == pytest.approx([2e-3] * 40, rel=1e-3)
    assert (own["y"][0], own["y"][20]) == pytest.approx((2e-3, 2.5e-3), rel=1e-3)
    assert own["y"][5] == pytest.approx(own["y"][4], rel=0.01)  # a kernel failed there
    assert positions(page, "mark") == [5, 6] and positions(page, "step") == [20, 33]
    page.locator("#marks").get_by_role("link", name=built.commits[20][:8], exact=True).click()
    expect(page.locator("#movers")).to_contain_text("Moved by diffusion(variant=fused) +")
    expect(page.locator("#headline")).to_contain_text("speed-up over openacc is 0.88x")
    page.locator("#kernels").get_by_role("link", name="advection").click()
    page.get_by_role("radio", name="speed-up").check()
    expect(page.locator("#chart")).to_contain_text("1.2 x")
    assert traces(page, "values")[1]["y"][35] == pytest.approx(1.33, abs=0.01)
    page.get_by_role("link", name="The latest commit, as bars").click()
    expect(page.locator("tr", has_text="advection [gpu1]").locator(".speed-up")).to_contain_text(
        "1.33x"
    )


def downloaded(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    with Path(download.value.path()).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_names_stay_text_and_the_csv_is_what_export_gives(visit, local, make):
    def results(number):
        values = {MARKUP: 1 + (number > 7), "other": None if number == 3 else 1 / 3}
        return [make.result(MARKUP, value, {MARKUP: p}, MARKUP) for p, value in values.items()]

    local.add(*(make.run(number, *results(number), machine=MARKUP) for number in range(16)))
    page = visit(perfwatch.publish("site"))
    page.locator(".series li", has_text="regressed").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    assert [trace["y"][-1] for trace in traces(page, "values")] == pytest.approx([2], rel=1e-3)
    page.get_by_role("checkbox", name="all").check()
    expect(page.locator("#legend tbody tr")).to_have_count(2)
    page.mouse.move(*place_of(page, 12, 2))
    expect(page.locator(".hovertext")).to_contain_text(MARKUP)
    expect(page.locator("img, #chart a")).to_have_count(0)

    def comparable(rows):
        return sorted(json.dumps(row | {"value": float(row["value"] or 0)}) for row in rows)

    assert comparable(downloaded(page)) == comparable(local.csv_rows())


def test_every_page_fits_a_phone_in_the_dark(visit, built):
    page = visit(built.at("index.html"), **PHONE, color_scheme="dark")
    # One page of each kind.
    for path in {
        path.parent if path.parent != built.folder else path: path
        for path in sorted(built.folder.rglob("*.html"))
        if path.parent.name != "steps"  # they lead on at once
    }.values():
        page.goto(path.as_uri())
        if path.parent.name == "benchmarks":
            assert traces(page, "values")[0]["colour"] == "rgb(86, 180, 233)"
        if path.name == addresses.COMPARE:
            page.wait_for_selector("td.verdict")
        assert page.evaluate("document.documentElement.scrollWidth") == 390, path
        expect(page.locator("body")).to_have_css("background-color", "rgb(20, 24, 29)")


def test_a_runner_that_falls_silent_after_the_last_build_is_named(visit, local, make):
    now = datetime.now(UTC)
    local.add(make.run(0, measured_at=now))
    page = visit(perfwatch.publish("site"))
    expect(page.get_by_text("has sent no results")).to_be_hidden()
    page.clock.set_fixed_time(now + timedelta(days=5))
    page.reload()
    expect(page.get_by_text("has sent no results")).to_be_visible()


@pytest.mark.long
def test_the_first_view_does_not_load_2000_commits_of_500_series(visit, local, make):
    results = tuple(make.result(f"kernel{n // 5}", 1.0, {"size": str(n % 5)}) for n in range(500))
    slower = (*results[:-1], replace(results[-1], value=2.0))
    local.add(*(make.run(n, *(results if n < 1990 else slower)) for n in range(2000)))
    page = visit(perfwatch.publish("site"))

    def loaded():
        return sum(Path(unquote(urlsplit(url).path)).stat().st_size for url in page.requested)

    expect(page.locator("output")).to_have_text("50 of 500 series")
    expect(page.locator(".finding")).to_contain_text("kernel99(size=4)")
    assert loaded() < 100_000 and not any("/data/" in url for url in page.requested)
    page.get_by_role("searchbox").fill("kernel99")
    expect(page.locator("output")).to_have_text("5 series")
    assert loaded() < 500_000
