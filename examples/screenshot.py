"""Makes docs/images/dashboard.png: a site from generated results, in Debian's chromium."""

import hashlib
import json
import os
import random
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

import perfwatch

IMAGE = Path(__file__).resolve().parents[1] / "docs/images/dashboard.png"
COMMITS = 120


def run_file(number: int) -> dict[str, object]:
    """One variant improves at commit 35, and another regresses at 90."""
    milliseconds = {
        "naive": 1.9,
        "ij_cached": 1.6 if number < 35 else 1.35,
        "fused": 0.9 if number < 90 else 1.12,
    }
    results = [
        {"benchmark": "stencil.Diffusion.time_apply", "params": {"variant": variant}}
        | {"status": "ok", "unit": "seconds", "value": random.gauss(1, 0.015) * level / 1000}
        for variant, level in milliseconds.items()
    ]
    run = {
        "source": "generated",
        "machine": "example",
        "environment": "py3.12",
        "commit": hashlib.sha1(bytes(number)).hexdigest(),
        "date": (datetime.now(UTC) - timedelta(days=COMMITS - number)).isoformat(),
        "results": results,
    }
    return {"perfwatch_run": 1, "run": run}


def main() -> None:
    random.seed(0)
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        os.chdir(folder)
        for number in range(COMMITS):
            Path(f"{number}.json").write_text(json.dumps(run_file(number)))
        perfwatch.ingest(".", db="results.db")
        Path("asv.conf.json").write_text('{"project": "example", "repo": "."}')
        site = perfwatch.publish(db="results.db").parent
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 700})
        page.goto(next(site.glob("benchmarks/*.html")).as_uri())
        page.wait_for_selector("#chart svg")
        end = page.evaluate("document.querySelector('.card').getBoundingClientRect().bottom")
        clip = {"x": 0, "y": 0, "width": 960, "height": end + 12}
        page.screenshot(path=IMAGE, full_page=True, clip=clip)


if __name__ == "__main__":
    main()
