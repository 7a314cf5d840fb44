"""Which functions an edit touches."""

import pytest

from perfwatch.measure.engine.affected import code_edit
from perfwatch.model.profiles import ChangedSource

BASE = '''\
SIZE = 1
def solve():
    "Documented."
    return compile(
        """
kernel(1)
        """
    )
class Grid:
    cells = 2
    @property
    def solve(self):
        return 2
TEXT = """
def kernel(2)
"""
'''


@pytest.mark.parametrize(
    ("old", "new", "edited", "added", "is_outside"),
    [
        ("kernel(1)", "kernel(3)", [(2, 8)], [], False),
        ("return 2", "return 3", [(11, 13)], [], False),
        ("class", "def new(): pass\nclass", [], [(9, 9)], False),
        ("class", "@register\ndef new(): pass\nclass", [(9, 10)], [], False),
        ("SIZE = 1", "SIZE = 2", [], [], True),
        ("cells = 2", "cells = 3", [], [], True),
        ("kernel(2)", "kernel(3)", [], [], True),
        ("def solve(self)", "def other(self)", [(11, 13)], [], True),
        ("return 2", "return $", [(11, 13)], [], False),
        ("SIZE = 1", "# café\n\nSIZE = (1)", [], [], False),
        ("return 2", "return (\n2\n)", [], [], False),
        ("Documented", "Explained", [], [], False),
        ("\n", "\r\n", [], [], False),
    ],
)
def test_an_edit_is_placed(old, new, edited, added, is_outside):
    found = code_edit("a.py", ChangedSource(BASE, BASE.replace(old, new)))

    lines = ([(span.start, span.end) for span in spans] for spans in (found.edited, found.added))
    assert (*lines, found.is_outside) == (edited, added, is_outside)
