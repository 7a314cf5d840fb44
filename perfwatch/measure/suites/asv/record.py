"""Both sides' last listings, since each costs an import of the whole suite. It is only a cache."""

from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter

from perfwatch.measure.build.dependencies import digest
from perfwatch.measure.suites.asv.listing import Listing
from perfwatch.measure.suites.asv.runner import AsvRunner
from perfwatch.project.files import write_atomically
from perfwatch.project.secrets import masked


class ListingRecord:
    """It holds while base's build and the suite's files stay the same."""

    def __init__(self, base: AsvRunner, head: AsvRunner, suite: Path) -> None:
        self._file = base.build.folder / f"listed-{digest(head.environment)}.json"
        self._format = TypeAdapter(tuple[str, Listing, Listing])
        build = base.build.commit, base.place.interpreter.executable, base.place.packages
        files = sorted(filter(Path.is_file, suite.rglob("*.py")))
        self._key = digest([build, [(file, file.read_bytes()) for file in files]])

    def read(self) -> tuple[Listing, Listing] | None:
        with suppress(OSError, ValueError):
            key, theirs, ours = self._format.validate_json(self._file.read_bytes())
            if key == self._key:
                return theirs, ours
        return None

    def write(self, theirs: Listing, ours: Listing) -> None:
        with suppress(OSError, ValueError):
            write_atomically(self._file, self._format.dump_json(masked((self._key, theirs, ours))))
