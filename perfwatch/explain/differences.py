"""What differs between two sides besides the value. It explains, and never decides."""

from collections.abc import Iterator

from perfwatch.model import UNKNOWN_MACHINE, Facts, Result, Run

IDENTICAL_CODE = "generated code is identical"
VERSIONS_DIFFER = "Versions that differ in"
HARDWARE_FACTS = ("gpu", "device", "cpu", "arch")
RUN_FACTS = ("driver", "runtime", "python", "os", "num_cpu")
CODE_FACTS = {
    "registers": "registers",
    "spill_bytes": "spilled bytes",
    "shared_bytes": "shared memory bytes",
    "cache": "cache",
}
# asv's calibration moves `number` a little from run to run.
NOTABLE_NUMBER_FACTOR = 2
# asv chooses `number` so that a sample takes a set time, give or take less than this factor.
CALIBRATION_FACTOR = 4
# Boost clocks wander by a few percent on their own.
NOTABLE_CLOCK_FACTOR = 1.05


def _differing(base: Facts, head: Facts, key: str) -> str | None:
    before, after = base.get(key), head.get(key)
    return None if before is None or after is None or before == after else f"{before} → {after}"


def hardware_difference(base: Run, head: Run) -> str | None:
    if base.machine != head.machine and UNKNOWN_MACHINE not in (base.machine, head.machine):
        return f"the machine differs: {base.machine} → {head.machine}"
    for key in HARDWARE_FACTS:
        if difference := _differing(base.facts, head.facts, key):
            return f"the hardware differs: {key} {difference}"
    return None


def definition_difference(base: Result, head: Result) -> str | None:
    """Two results of one row can differ only in the parameter that names their hardware."""
    for name in head.params:
        if difference := _differing(base.params, head.params, name):
            return f"the hardware differs: {name} {difference}"
    if base.unit != head.unit:
        return f"the unit differs: {base.unit} → {head.unit}"
    if base.version and head.version and base.version != head.version:
        return f"the benchmark version differs: {base.version[:8]} → {head.version[:8]}"
    return None


def timing_difference(base: tuple[float, float], head: tuple[float, float]) -> str | None:
    """From each side's `number` and value: whether it moved other than by following the speed."""
    (fewer, own), (more, other) = sorted((base, head))
    # At one call a sample, a slow benchmark overshoots the set time. It never falls short.
    falls_short = more * other >= CALIBRATION_FACTOR * fewer * own
    if 0 < NOTABLE_NUMBER_FACTOR * fewer <= more and falls_short:
        return f"calls timed as one sample (number): {base[0]:.0f} → {head[0]:.0f}"
    return None


def result_notes(base: Result | None, head: Result | None) -> Iterator[str]:
    if base and head:
        fewer, more = sorted((base.number or 0, head.number or 0))
        if fewer and more >= NOTABLE_NUMBER_FACTOR * fewer:
            yield f"calls timed as one sample (number): {base.number} → {head.number}"
        if base.facts.get("code_hash") and head.facts.get("code_hash"):
            difference = _differing(base.facts, head.facts, "code_hash")
            yield f"generated code: {difference}" if difference else IDENTICAL_CODE
        for key, words in CODE_FACTS.items():
            if difference := _differing(base.facts, head.facts, key):
                yield f"{words}: {difference}"
    before, after = (result.warnings if result else () for result in (base, head))
    for warning in dict.fromkeys((*before, *after)):
        side = "head: " if warning not in before else "base: " if warning not in after else ""
        yield side + warning


def run_notes(base: Run, head: Run) -> Iterator[str]:
    moved = [
        f"{name} {base.packages.get(name, 'absent') or 'any'} → "
        f"{head.packages.get(name, 'absent') or 'any'}"
        for name in sorted({*base.packages, *head.packages})
        if base.packages.get(name) != head.packages.get(name)
    ]
    if moved:
        yield f"{VERSIONS_DIFFER} {head.environment}: {', '.join(moved)}."
    for key in RUN_FACTS:
        if difference := _differing(base.facts, head.facts, key):
            yield f"The {key} differs: {difference}."
    before, after = base.facts.get("clock_mhz"), head.facts.get("clock_mhz")
    if isinstance(before, int | float) and isinstance(after, int | float):
        slower, faster = sorted((before, after))
        if faster > NOTABLE_CLOCK_FACTOR * slower:
            yield f"The GPU's clock differs: {before} → {after} MHz."
    if _differing(base.facts, head.facts, "timer_hash"):
        yield "The timing code (perfwatch.device) differs, which can itself move the results."
