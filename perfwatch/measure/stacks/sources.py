"""The function at each sampled place, and the source files in which the sides differ."""

import os
import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from perfwatch.explain.edits import MODULE
from perfwatch.explain.outline import Span, is_compiled, outline
from perfwatch.measure.stacks.dependencies import changed_in_package, read_source
from perfwatch.measure.stacks.inlined import bare_name
from perfwatch.measure.stacks.symbols import SYSTEM_LIBRARIES, plain_name
from perfwatch.measure.workers.messages import Place
from perfwatch.model.profiles import ChangedSource, ProfiledFunction
from perfwatch.project.changed_files import ChangedFiles

# Of the changed files that no sample is in, this many are searched for constants and symbols.
MOST_OTHER_FILES = 50
NO_DEBUG_INFORMATION = (
    "The project's compiled code has no debug information, so lines and inlined functions are not "
    "seen. Add -g to the compiler's flags (in CMake: RelWithDebInfo), and do not strip the result."
)
_INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/(.+)")
_SETTINGS = re.compile(r"\.(toml|ya?ml|json|ini|cfg|nml)$")


class SideSources:
    def __init__(self, changed: ChangedFiles, side: int) -> None:
        """`side` is 0 for base, and 1 for head."""
        self._changed, self._side = changed, side
        self.files: dict[
            str, bool
        ] = {}  # those that were met, and whether they are the repository's
        self.roots: set[Path] = set()  # the folders that packages were imported from
        self.function, self._file = cache(self._function), cache(self._find_file)
        self._at_span = cache(self._of_span)
        self.has_symbols = self.has_debug_information = False

    def _function(self, place: Place) -> ProfiledFunction:
        name, path, line = place
        if not line and not path.endswith(".py"):
            self.has_symbols |= bool(path) and not path.startswith(SYSTEM_LIBRARIES)
            return self._of_symbol(plain_name(name))
        file, text = self._file(path)
        span = outline(file, text).at(line)
        if is_compiled(path) or "(" in name:  # C++'s own headers have no ending
            name = plain_name(name)
            self.has_debug_information |= self.files[file]
        elif span and name.rpartition(".")[2] not in ("<lambda>", span.name.rpartition(".")[2]):
            # A comprehension counts as the function that it stands in. A class's body does not.
            span = span if name.endswith(("comp>", "<genexpr>")) else None
        if span:
            return self._at_span(file, text, span)
        name = name.replace(".<locals>", "")
        start = 1 if name == MODULE else line
        in_repository = self.files[file]
        return ProfiledFunction(
            name=name, file=file, line=start, end_line=start, in_repository=in_repository
        )

    def _of_span(self, file: str, text: str, span: Span) -> ProfiledFunction:
        return ProfiledFunction(
            name=span.name,
            file=file,
            line=span.start,
            end_line=span.end,
            in_repository=self.files[file],
            text="\n".join(text.split("\n")[span.start - 1 : span.end]),
        )

    def _of_symbol(self, name: str) -> ProfiledFunction:
        """Without debug information, a function of a changed file is still known by its name."""
        if found := self._defined.get(name.lower()):
            self.files[found[0]] = True
            return self._at_span(*found)
        return ProfiledFunction(name=name, file="")

    @cached_property
    def _defined(self) -> dict[str, tuple[str, str, Span]]:
        files = list(filter(is_compiled, self._changed.names))[:MOST_OTHER_FILES]
        texts = ((file, self._changed.text(file, self._side)) for file in files)
        return {
            span.name.lower(): (file, text, span)
            for file, text in texts
            for span in outline(file, text).spans
        }

    @cached_property
    def in_changed_files(self) -> dict[str, ProfiledFunction]:
        """Their compiled functions, by bare name."""
        self.files |= dict.fromkeys((file for file, _, _ in self._defined.values()), True)
        functions = (self._at_span(*found) for found in self._defined.values())
        return {bare_name(function): function for function in functions}

    def _find_file(self, path: str) -> tuple[str, str]:
        """Its name on both sides, and its text."""
        path = os.path.normpath(path)
        root, installed = _below_import_path(path)
        if is_compiled(path):
            own = self._changed.locate_compiled(path)
        else:
            own = self._changed.locate(installed, path)
        self.files[own or installed] = bool(own)
        self.roots.add(root)
        if own and (is_compiled(path) or not Path(path).is_file()):
            # The folder that it was built in may be gone, or hold another commit by now.
            return own, self._changed.text(own, self._side)
        is_system = is_compiled(path) and not _INSTALLED.match(path)
        return own or installed, "" if is_system else read_source(Path(path))


def _below_import_path(path: str) -> tuple[Path, str]:
    if found := _INSTALLED.fullmatch(path):
        return Path(found[1]), found[2]
    root = Path(path).parent
    while root != root.parent and (root / "__init__.py").exists():
        root = root.parent
    return root, str(Path(path).relative_to(root))


class Sources:
    """Of both sides of one environment."""

    def __init__(self, changed: ChangedFiles) -> None:
        self._changed = changed
        self.sides = SideSources(changed, 0), SideSources(changed, 1)
        self.changes_compiled_code = any(map(is_compiled, changed.names))

    def changed(self) -> dict[str, ChangedSource]:
        base, head = self.sides
        met, names = base.files | head.files, self._changed.names
        others = [n for n in names if n.endswith(".py") or is_compiled(n) or _SETTINGS.search(n)]
        own = {*(name for name in names if name in met), *others[:MOST_OTHER_FILES]}
        found = self._changed.sources(own)
        packages: dict[str, set[str]] = {}
        for file in (file for file, is_own in met.items() if not is_own):
            packages.setdefault(file.partition("/")[0], set()).add(file)
        for package, files in packages.items():
            roots = _root_of(package, base.roots), _root_of(package, head.roots)
            if roots[0] and roots[1] and roots[0] != roots[1]:
                found |= changed_in_package(package, (roots[0], roots[1]), files, MOST_OTHER_FILES)
        return found

    def notes(self) -> list[str]:
        head = self.sides[1]
        lacks_lines = head.has_symbols and not head.has_debug_information
        return [NO_DEBUG_INFORMATION] if self.changes_compiled_code and lacks_lines else []


def _root_of(package: str, roots: Iterable[Path]) -> Path | None:
    return next((root for root in sorted(roots) if (root / package).exists()), None)
