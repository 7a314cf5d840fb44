"""`ci site`: build the dashboard from the stored results."""

import sys
from pathlib import Path

from perfwatch.commands.ci.context import open_context
from perfwatch.commands.ingest import ingest
from perfwatch.commands.publish import publish
from perfwatch.forge import results
from perfwatch.forge.data_branch import MAIN_FOLDER, PULL_FOLDER
from perfwatch.store.saving import store_records


def build_site(output: Path, config: Path | None) -> Path:
    project, _, branch = open_context(config)
    if results.has_database():
        store_records(None, project, ())  # creates the tables, if nothing was stored yet
        return publish(output, config=config)
    with branch:
        branch.fetch()
        folders = filter(Path.is_dir, (branch.folder / MAIN_FOLDER, branch.folder / PULL_FOLDER))
        # A whole history does not fit in memory, so the site is always built from a database.
        database = branch.folder / "results.db"
        for problem in ingest(*folders, db=database, config=config).problems:
            print(f"perfwatch: {problem}", file=sys.stderr)
        return publish(output, db=database, config=config)
