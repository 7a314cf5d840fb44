"""`ci site`: build the dashboard from the stored results."""

from pathlib import Path, PurePosixPath

from perfwatch.commands.ci.context import open_context
from perfwatch.commands.ci.stored import run_files, stored_results
from perfwatch.commands.comparison_pages import PairedPages
from perfwatch.commands.publish import write_dashboard
from perfwatch.forge.data_branch import PULL_FOLDER
from perfwatch.store.cache import Cache


def build_site(output: Path, config: Path | None) -> Path:
    project, _, branch = open_context(config)
    with branch, stored_results(project, branch) as stored, branch.cache("site") as kept:
        # Before pull requests' runs enter the copy, which only this job needs.
        stored.save()
        cache = Cache(kept.folder)
        with stored.reading() as connection:
            pages = PairedPages(connection, project, cache)
            if stored.db:
                files = run_files(branch, PULL_FOLDER)
                stored.ingest(_not_rendered(files, pages.sources))
                pages.sources = files
            index = write_dashboard(connection, project, output, cache, pages)
        kept.save()
    return index


def _not_rendered(files: dict[str, str], rendered: dict[str, str]) -> dict[str, str]:
    """The new files, and the others of their head commits, whose names start alike."""

    def head(name: str) -> str:
        return PurePosixPath(name).name.partition("-")[0]

    heads = {head(name) for name, blob in files.items() if rendered.get(name) != blob}
    return {name: blob for name, blob in files.items() if head(name) in heads}
