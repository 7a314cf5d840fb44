"""Where an installed package came from. The name perfwatch alone is another project on PyPI."""

import json
import shlex
import sys
from dataclasses import dataclass
from importlib.metadata import Distribution, distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from perfwatch.model.errors import OperationError


@dataclass(frozen=True)
class Origin:
    url: str
    vcs: str | None = None
    commit: str | None = None
    subdirectory: str | None = None

    @property
    def local_path(self) -> Path | None:
        parts = urlsplit(self.url)
        return Path(url2pathname(parts.path)) if parts.scheme == "file" else None

    def requirement(self, extra: str | None = None) -> str:
        address = f"{self.vcs}+{self.url}@{self.commit}" if self.vcs else self.url
        if self.subdirectory:
            address += f"#subdirectory={self.subdirectory}"
        return f"perfwatch[{extra}] @ {address}" if extra else f"perfwatch @ {address}"


def origin(package: Distribution | None = None) -> Origin | None:
    """What the installer recorded, by PEP 610; nothing for an index. By default of perfwatch."""
    recorded = (package or distribution("perfwatch")).read_text("direct_url.json")
    if not recorded:
        return None
    entry = json.loads(recorded)
    vcs = entry.get("vcs_info", {})
    return Origin(entry["url"], vcs.get("vcs"), vcs.get("commit_id"), entry.get("subdirectory"))


def requirement(extra: str | None = None) -> str:
    """The pip requirement that installs this copy again."""
    if found := origin():
        return found.requirement(extra)
    return "/path/to/perfwatch" + (f"[{extra}]" if extra else "")


def missing_extra(extra: str, needed_by: str) -> OperationError:
    command = shlex.join([sys.executable, "-m", "pip", "install", requirement(extra)])
    return OperationError(f"{needed_by} needs perfwatch's extra `{extra}`; run: {command}")


def installed_in(prefix: Path) -> list[Distribution]:
    """The packages of the environment at `prefix`."""
    return list(distributions(path=list(map(str, prefix.glob("lib/*/site-packages")))))
