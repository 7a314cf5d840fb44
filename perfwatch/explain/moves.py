"""Functions that a change moves to another file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from perfwatch.model.profiles import Key, SampledStacks, SideProfile, Stack


def under_heads_names(base: SideProfile, head: SideProfile) -> SideProfile:
    """Otherwise all of a moved function's time would look like growth."""
    old = _by_name(base.functions.keys() - head.functions.keys())
    new = _by_name(head.functions.keys() - base.functions.keys())
    moved = {
        keys[0]: new[name][0]
        for name, keys in old.items()
        if len(keys) == len(new.get(name, ())) == 1 and not name.startswith("<")
    }
    if not moved:
        return base

    def renamed(weights: Mapping[Stack, float]) -> dict[Stack, float]:
        return {
            tuple((moved.get(key, key), line) for key, line in stack): weight
            for stack, weight in weights.items()
        }

    return replace(
        base,
        ranks={
            rank: SampledStacks(list(map(renamed, samples.batches)), samples.count)
            for rank, samples in base.ranks.items()
        },
        functions=base.functions | {new: base.functions[old] for old, new in moved.items()},
        calls={moved.get(key, key): calls for key, calls in base.calls.items()},
        calls_by_caller={
            (moved.get(caller, caller), moved.get(callee, callee)): calls
            for (caller, callee), calls in base.calls_by_caller.items()
        },
        traced=list(map(renamed, base.traced)),
    )


def _by_name(keys: Iterable[Key]) -> dict[str, list[Key]]:
    found = defaultdict(list)
    for key in keys:
        found[key[1]].append(key)
    return found
