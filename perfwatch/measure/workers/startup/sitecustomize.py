"""Makes a Python process import the project from its side's checkout, and from no other copy.

perfwatch puts this folder on PYTHONPATH, so it reaches every Python that a benchmark or a command
starts. It imports next to nothing, since a benchmark may time imports, and keeps to the syntax of
Python 3.6, which some clusters still have.
"""

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any

STANDARD_LIBRARY = os.path.dirname(os.path.realpath(os.__file__))
# Builds rewrite these.
REWRITTEN = ("_version.py", "version.py", "__config__.py")


def _below(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def _content(path: str) -> "bytes | None":
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return None


def _place(spec: ModuleSpec) -> str:
    """A module's file, or a package's folder."""
    origin = str(spec.origin)
    return os.path.dirname(origin) if spec.submodule_search_locations is not None else origin


def _is_standard(spec: ModuleSpec) -> bool:
    """Most of a worker's imports are, and no copy of a project has them."""
    origin = spec.origin or ""
    is_beside = _below(origin, STANDARD_LIBRARY) and "-packages" + os.sep not in origin
    return is_beside or origin in ("built-in", "frozen")


class OwnCodeFinder:
    """Asks the other finders, and replaces what they find in another copy of the project."""

    def __init__(self, plan: "dict[str, list[str]]") -> None:
        """measure/own_code writes `plan`."""
        self._plan, self._checkout = plan, plan["checkout"][0]
        self._copies = dict.fromkeys(plan["copy"], self._checkout)
        self._changed = set(plan["changed"])
        self._real: dict[str, str] = {}
        self.keeps_checkout = False  # what is found there stays, though it is installed too

    def find_spec(
        self, name: str, path: "Sequence[str] | None" = None, target: "Any" = None
    ) -> "ModuleSpec | None":
        spec = next(self._ask_others(name, path, target), None)
        if spec is None:
            # A module that the other copy has lost.
            own = (self._own(str(entry)) for entry in (sys.path if path is None else path))
            return PathFinder.find_spec(name, [folder for folder in own if folder])
        if _is_standard(spec):
            return spec
        if path is None:
            spec = self._installed(spec)
            self._check_installed(spec)
        spec = self._moved(spec)
        if isinstance(spec.loader, ExtensionFileLoader):
            self._report(str(spec.origin))
        return spec

    def _ask_others(
        self, name: str, path: "Any", target: "Any", search: "Any" = None
    ) -> "Iterator[ModuleSpec]":
        # Only those behind this one: a finder in front has had its turn, and may be asking.
        finders = list(sys.meta_path)
        for finder in finders[finders.index(self) + 1 :]:
            where = search if search is not None and finder is PathFinder else path
            spec = finder.find_spec(name, where, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                yield spec

    def _resolved(self, path: str) -> str:
        folder, name = os.path.split(os.path.abspath(path))
        if folder not in self._real:
            self._real[folder] = os.path.realpath(folder)
        return os.path.join(self._real[folder], name)

    def _own(self, path: str) -> "str | None":
        """The checkout's counterpart of a path in a copy. It need not exist."""
        path = self._resolved(path)
        copies = [copy for copy in self._copies if _below(path, copy)]
        if not copies:
            return None
        copy = max(copies, key=len)
        own = self._copies[copy] + path[len(copy) :]
        return None if any(_below(own, suite) for suite in self._plan["suite"]) else own

    def _is_source(self, path: str) -> bool:
        """An environment in the working tree is in a copy too, but has no counterpart."""
        own = self._own(path)
        return own is not None and (os.path.exists(own) or own in self._changed)

    def _installed(self, spec: ModuleSpec) -> ModuleSpec:
        """The side's own installation comes before any source tree: it has the compiled parts."""
        is_shared = self._plan["environment"] == ["shared"]
        if is_shared or not (spec.has_location and self._is_source(_place(spec))):
            return spec
        if self.keeps_checkout and _below(self._resolved(_place(spec)), self._checkout):
            return spec
        search = [entry for entry in sys.path if not self._is_source(str(entry))]
        for other in self._ask_others(spec.name, None, None, search):
            if other.has_location and not self._is_source(_place(other)):
                return other
        return spec

    def _check_installed(self, spec: ModuleSpec) -> None:
        """An installation of the project that is not this commit's is one more copy."""
        places = [_place(spec)] if spec.has_location else spec.submodule_search_locations or ()
        for own in self._plan["package"]:
            if os.path.splitext(os.path.basename(own))[0] != spec.name:
                continue
            for place in map(self._resolved, places):
                is_built = _below(place, os.path.dirname(self._checkout))
                if is_built or self._is_source(place) or os.path.dirname(place) == STANDARD_LIBRARY:
                    continue
                # Otherwise they share only their name.
                is_alike = not spec.has_location or os.path.isfile(
                    own + self._resolved(str(spec.origin))[len(place) :]
                )
                if is_alike and self._is_stale(place, own):
                    self._copies[place] = own

    def _is_stale(self, place: str, own: str) -> bool:
        """Found out once, and noted for perfwatch and for the processes that are timed."""
        (record,) = self._plan["installed"]
        for line in os.fsdecode(_content(record) or b"").split("\0\0"):
            if line.split("\0")[:2] == [place, own]:
                return line.endswith("\0stale")
        is_stale = own in self._plan["replaced"] or any(
            _content(place + file[len(own) :]) not in (None, _content(file))
            for file in self._compared(own)
        )
        with open(record, "ab") as file:
            file.write(
                os.fsencode("\0".join([place, own, "stale" if is_stale else "own"]) + "\0\0")
            )
        return is_stale

    def _compared(self, own: str) -> "Iterator[str]":
        yield from (file for file in self._changed if _below(file, own))
        yield own
        for folder, _, names in os.walk(own):
            modules = (name for name in names if name.endswith(".py") and name not in REWRITTEN)
            yield from (os.path.join(folder, name) for name in modules)

    def _moved(self, spec: ModuleSpec) -> ModuleSpec:
        own = self._own(_place(spec)) if spec.has_location else None
        if own is None or _below(self._resolved(str(spec.origin)), self._checkout):
            return spec
        folder, stem = os.path.dirname(own), os.path.basename(own).partition(".")[0]
        found = PathFinder.find_spec(stem, [folder])
        if found is None or not found.has_location:
            if self._own(str(spec.origin)) not in self._changed:
                return spec  # a build made it, and the repository does not have it
            if found is None:
                raise ModuleNotFoundError(f"No module named {spec.name!r}", name=spec.name)
            moved = ModuleSpec(spec.name, None, is_package=True)
            moved.submodule_search_locations = [own]
            return moved
        loader: Any = type(found.loader)
        moved = ModuleSpec(spec.name, loader(spec.name, found.origin), origin=found.origin)
        moved.has_location = True
        if found.submodule_search_locations is not None:
            built = spec.submodule_search_locations or ()
            moved.submodule_search_locations = [*found.submodule_search_locations, *built]
        return moved

    def _report(self, path: str) -> None:
        """Compiled code cannot be taken from the checkout, so perfwatch must know of it."""
        for report in self._plan["report"]:
            with open(report, "ab") as file:
                file.write(os.fsencode(self._resolved(path)) + b"\0")


def _finish_addresses() -> None:
    """See addresses.py. Its descriptors stay open, or a library at their path would be skipped."""
    heap, persona, added = os.environ.pop("PERFWATCH_FINISH_ADDRESSES").split(",")
    preload = os.environ.pop("LD_PRELOAD", "").replace(added, "")
    if preload:
        os.environ["LD_PRELOAD"] = preload
    try:
        from ctypes import CDLL
    except ImportError:  # it is optional
        return
    CDLL(None).personality(int(persona))
    CDLL(None).sbrk(int(heap))


def _start() -> None:
    if "PERFWATCH_FINISH_ADDRESSES" in os.environ:
        _finish_addresses()
    here, own = os.path.dirname(os.path.abspath(__file__)), sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    try:
        __import__(__name__)  # the one that this hides
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)
        content = _content(os.environ.get("PERFWATCH_OWN_CODE", ""))
        if content:
            parts = (os.fsdecode(part).split("\0") for part in content.split(b"\0\0"))
            sys.meta_path.insert(0, OwnCodeFinder({part[0]: part[1:] for part in parts}))
        if "PERFWATCH_SPY" in os.environ:
            spy = os.path.join(os.path.dirname(here), "spy.py")
            exec(compile(_content(spy) or b"", spy, "exec"), {"__name__": "perfwatch_spy"})


if __name__ == "sitecustomize":
    _start()
