"""The search for each history's level changes: in workers, and going on from what the cache has."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import numpy.ma  # or each worker would import it, for np.unique

from perfwatch.history.changes import search_history
from perfwatch.history.drift import LevelChange
from perfwatch.history.level_changes import LocatedChange
from perfwatch.history.ranks import Array
from perfwatch.history.search import Block
from perfwatch.model import Testbed
from perfwatch.model.history import Column, History
from perfwatch.project.parallel import Submit, ahead, cores
from perfwatch.store.cache import Cache, code_digest

ByColumn = list[list[LocatedChange]]  # for each column


def search_all(
    histories: Iterable[History], cache: Cache, submit: Submit
) -> Iterator[tuple[History, ByColumn]]:
    """Each with its changes. Most testbeds have no new run, and theirs are in the cache."""

    def start(history: History) -> tuple[History, Callable[[], bytes]]:
        values = hashlib.sha256(history.values.data).digest()
        inputs = code_digest(), values, [column.unit for column in history.columns]
        if kept := cache.read(f"level changes {history.testbed}", inputs):
            return history, lambda: kept
        task = partial(_search, history.testbed, history.values, history.columns, cache, inputs)
        return history, submit(task).result

    # One more than there are cores, so that a long one at the front leaves none of them idle.
    for history, result in ahead(map(start, histories), cores()):
        columns = json.loads(result())
        yield (
            history,
            [[LocatedChange(LevelChange(*one), *rest) for one, *rest in own] for own in columns],
        )


def _search(
    testbed: Testbed, values: Array, columns: Sequence[Column], cache: Cache, inputs: object
) -> bytes:
    name = f"search {testbed}"
    earlier = _load_blocks(cache.read(name, code_digest()))
    level_changes, blocks = search_history(values, columns, earlier)
    if blocks and not (len(blocks) == len(earlier) and blocks[-1] is earlier[-1]):
        cache.write(name, code_digest(), _dump_blocks(blocks))
    cache.write(f"level changes {testbed}", inputs, found := json.dumps(level_changes).encode())
    return found


def _dump_blocks(blocks: Sequence[Block]) -> bytes:
    stream = io.BytesIO()
    for block in blocks:
        for array in block:
            np.save(stream, array)
    return stream.getvalue()


def _load_blocks(content: bytes | None) -> list[Block]:
    stream, blocks = io.BytesIO(content or b""), []
    while stream.tell() < len(content or b""):
        blocks.append(Block(*(np.load(stream) for _ in Block._fields)))
    return blocks
