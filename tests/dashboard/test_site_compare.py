"""compare.html in Chromium: it says of two commits what `perfwatch compare` says."""

from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

import perfwatch
from perfwatch.history.between import SETTLED
from perfwatch.model import Status, case_name
from perfwatch.report import addresses

pytestmark = pytest.mark.slow
COMMITS = 72
PAIRS = [(14, 40), (40, 14), (20, 50), (29, 33), (13, 21), (33, 59)]
# Gives what the page holds once it has drawn the two commits.
SHOW = """async ([base, head]) => {
    changeView({base, head});
    while (byId("answer").ariaBusy === "true") await new Promise((go) => setTimeout(go, 5));
    return shown.table.rows.map((row) => ({...row, params: Object.entries(row.params)}));
}"""


def suite(make, random):
    """Two machines in turn: spikes, steps, a drift, edits, failures, a rate and a count."""
    for number in range(COMMITS):
        noise = random.lognormal(0, 0.002, 14) * random.choice([1, 1.4], 14, p=[0.97, 0.03])
        noise[:4] *= np.array([1.06, 1.5, 4, 0.3]) ** (number >= 30)
        noise[2] *= 0.25 ** (number >= 44)
        noise[4] *= 1.01**number
        results = [make.result("a", value, {"n": str(n)}) for n, value in enumerate(noise)]
        skipped = replace(make.result("skips", None), status=Status.SKIPPED)
        results += [
            make.result("rate", 100 / noise[1], unit="GB/s"),
            make.result("spills", 5.0 * (number >= 32), unit="count"),
            make.result("edited", noise[5] * (1 + (number >= 20)), version=str(number >= 20)),
            make.result("reworded", noise[6], version=str(number >= 20)),
            make.result("undone", noise[6], version=str(24 <= number < 28)),
            make.result("flaky", None if number in (20, 21) else noise[6]),
            skipped if number == 40 else make.result("skips", noise[7]),
            make.result("old" if number < 28 else "new", noise[8]),
        ]
        if number % 5:
            results.append(make.result("sometimes", noise[1]))
        yield make.run(number, *results, machine=f"m{number % 2}")


def test_its_rows_are_those_of_compare(visit, local, make):
    local.add(*suite(make, np.random.default_rng(1)))
    page, verdicts = visit(perfwatch.publish("site").parent / addresses.COMPARE), set()
    page.wait_for_selector("#answer p")
    for pair in ([make.commit(number) for number in ends] for ends in PAIRS):
        rows = {
            (case_name(row["benchmark"], dict(row["params"])), row["machine"]): row
            for row in page.evaluate(SHOW, pair)
        }
        for row in perfwatch.compare(*pair).rows:
            own = rows.pop((row.name, row.machine))
            if not own.get("isFresh"):
                assert own["verdict"] == row.verdict, (pair, row)
                assert own.get("ratio") == pytest.approx(row.ratio), (pair, row)
                verdicts.add(row.verdict)
        assert not rows
    assert verdicts == {*perfwatch.Verdict} - {"failed"}


def test_it_totals_an_application_and_says_what_is_too_new_or_was_paired(visit, local, make):
    series = {"a": [1.0] * 10 + [2.0] * 20, "b": [1.0] * 29 + [5.0]}
    local.add(*make.runs(series, noise=0, result=lambda n: {"calls": 10}), make.paired(5, 20, "a"))
    site = perfwatch.publish("site").parent.resolve().as_uri()
    page = visit(f"{site}/{addresses.compare_page(make.commit(29 - SETTLED), make.commit(29))}")
    expect(page.locator(".headline")).to_contain_text("No verdict")
    expect(page.locator("#answer .notice")).to_have_text("Not yet confirmed: b 5.0x slower.")
    page.goto(f"{site}/{addresses.compare_page(make.commit(15), make.commit(28))}")
    expect(page.locator(".headline")).to_contain_text("No regression found")
    page.goto(f"{site}/{addresses.compare_page(make.commit(5), make.commit(20))}")
    expect(page.locator(".total")).to_have_text("Total time +50.0%: 20.0 s → 30.0 s.")
    page.get_by_role("link", name="see that comparison").click()
    expect(page.locator("h1")).to_have_text("Paired run")


def test_a_new_value_that_is_too_noisy_gives_no_verdict_there_either(visit, local, make):
    local.add(*make.runs({"a": [1.0, 1.5, 1.2, 0.8, 1.3] * 6}, noise=0))
    ends = make.commit(24), make.commit(29)
    site = perfwatch.publish("site").parent.resolve().as_uri()
    page = visit(f"{site}/{addresses.compare_page(*ends)}")
    expect(page.locator(".headline")).to_contain_text("No verdict")
    assert "could hide" in perfwatch.compare(*ends).incomplete


def test_two_environments_are_set_against_each_other_at_their_last_common_commit(
    visit, local, make
):
    slower = make.run(1, make.result(value=3.0), environment="py3.13")
    local.add(*map(make.run, range(3)), slower)
    address = (perfwatch.publish("site").parent / addresses.COMPARE).resolve().as_uri()
    page = visit(f"{address}#base-on=gpu,+py3.12&head-on=gpu,+py3.13")
    expect(page.locator(".headline")).to_contain_text("py3.13 is 3.0x slower than py3.12")
    expect(page.locator("#base-commit")).to_contain_text(make.commit(1)[:8])
