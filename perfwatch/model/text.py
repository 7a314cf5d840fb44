"""Wording that several layers need."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 5) -> str:
    """As in "a, b and 3 more"."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
