"""The functions and lines at a binary's addresses, by binutils."""

import re
import subprocess
from bisect import bisect_right
from collections.abc import Collection
from functools import cache

from perfwatch.measure.stacks.threads import Places
from perfwatch.model.text import without_nested

_SEGMENT = re.compile(r"LOAD off +(\w+) vaddr (\w+).*\n +filesz (\w+)")
_SYMBOL = re.compile(r"^([0-9a-f]+) ([0-9a-f]+) [TtWwi] ([^@\n]+)", re.M)
_LINE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_CLONE = re.compile(r" ?\[(clone|abi:)[^\]]*\]|\.(_omp_fn|constprop|isra|part|cold|lto_priv)\b.*")
_FORTRAN = re.compile(r"__\w+?_MOD_(\w+)|\w+?_mp_(\w+)_|([a-z]\w*[a-z0-9])(?:_|\.\d+)")
_NESTED = re.compile(r"(?<!operator)(?<!operator<)(<[^<>()]*>|\([^<>()]*\))")
SYSTEM_LIBRARIES = ("/lib", "/usr/lib")
TOOLS = ("addr2line", "nm", "objdump")


def _output(*words: str, feed: str = "") -> str:
    """Empty for a file that is gone, or no binary."""
    return subprocess.run(
        words, input=feed, capture_output=True, text=True, errors="replace"
    ).stdout


class Binary:
    def __init__(self, path: str) -> None:
        self._path, self._known = path, dict[int, Places]()
        segments = _SEGMENT.findall(_output("objdump", "--private-headers", path))
        self._segments = [[int(number, 16) for number in segment] for segment in segments]
        listing = ("nm", "--print-size", "--defined-only", "--demangle", path)
        symbols = _SYMBOL.findall(_output(*listing) or _output(*listing, "--dynamic"))
        self._symbols = [(int(at, 16), int(size, 16), name) for at, size, name in symbols]
        # Of a function's several names, the shortest is the one that is known.
        self._symbols.sort(key=lambda symbol: (symbol[0], -len(symbol[2])))

    def places(self, offsets: Collection[int]) -> dict[int, Places]:
        """For each offset into the file: the function there, and then those inlined into it."""
        if new := [offset for offset in offsets if offset not in self._known]:
            addresses = [self._address(offset) for offset in new]
            # The system's own lines would explain no edit, and take long to read.
            is_own = not self._path.startswith(SYSTEM_LIBRARIES)
            feed = "\n".join(map(hex, addresses)) if is_own else ""
            answers = re.split(
                r"^0x[0-9a-f]+\n", _output("addr2line", "-afiCe", self._path, feed=feed), flags=re.M
            )
            by_address = dict(zip(addresses, answers[1:], strict=False))
            for offset, address in zip(new, addresses, strict=True):
                lines = by_address.get(address, "").splitlines()
                found = [
                    (name, place[1], int(place[2]))
                    for name, where in zip(lines[::2], lines[1::2], strict=False)
                    if (place := _LINE.fullmatch(where))
                ]
                self._known[offset] = tuple(found[::-1]) or ((self._name(address), self._path, 0),)
        return self._known

    def _address(self, offset: int) -> int:
        inside = (
            at + offset - start for start, at, size in self._segments if 0 <= offset - start < size
        )
        return next(inside, offset)

    def _name(self, address: int) -> str:
        """addr2line gives the nearest symbol, which in a stripped library is another function."""
        position = bisect_right(self._symbols, address, key=lambda symbol: symbol[0])
        start, size, name = self._symbols[position - 1] if position else (0, 0, "")
        return name if address < start + size else ""


@cache
def plain_name(symbol: str) -> str:
    """As the source has it: without types, and without what the compiler has added."""
    name = _CLONE.sub("", symbol).replace("(anonymous namespace)::", "")
    if fortran := _FORTRAN.fullmatch(name):
        return fortran[fortran.lastindex or 0]
    name = without_nested(_NESTED, name)
    name = re.sub(r"( const)?::\{lambda.*| const$", "", name)
    # A template's symbol starts with the type that it returns.
    scope, word, operator = name.partition("operator")
    return scope.rpartition(" ")[2] + word + operator if "<" in symbol else name
