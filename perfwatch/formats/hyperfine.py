"""What hyperfine writes with --export-json: lists of times in version 1, a record a run in 2."""

from dataclasses import replace
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict

from perfwatch.formats.values import (
    DEFAULT_ENVIRONMENT,
    distinct,
    from_processes,
    from_value,
    known,
    medians,
    unknown_version,
    with_zone,
)
from perfwatch.model import UNKNOWN_MACHINE, Facts, Result, Run, Status
from perfwatch.model.units import SECONDS

NEWEST_FORMAT = 2
TOO_SHORT = "a run took 0 s once the shell's start was subtracted; give hyperfine --shell=none"
# Version 2's metrics, by the names that version 1's get. Others keep their own.
_FACT_NAMES = {
    "time_user": "user_seconds",
    "time_system": "system_seconds",
    "time_cpu": "cpu_seconds",
    "memory_peak_resident": "peak_memory_bytes",
}


def _bare(quantity: Any) -> Any:
    return quantity.get("value") if isinstance(quantity, dict) else quantity


class _Time(BaseModel):
    value: float | None
    unit: Literal["second"]


class _Measurement(BaseModel):
    model_config = ConfigDict(extra="allow")

    time_wall_clock: _Time
    exit_code: int | None = 0


class _Command(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    command: str
    name: str | None = None
    parameters: dict[str, Annotated[str, BeforeValidator(_bare)]] = {}
    measurements: list[_Measurement] = []
    # Of version 1.
    times: list[float | None] | None = None
    exit_codes: list[int | None] = []
    median: float | None = None
    mean: float | None = None
    user: float | None = None
    system: float | None = None
    memory_usage_byte: list[float] | None = None


class _Platform(BaseModel):
    architecture: str | None = None


class _Metadata(BaseModel):
    start_time: datetime | None = None
    platform: _Platform = _Platform()


class _File(BaseModel):
    metadata: _Metadata = _Metadata()
    results: list[_Command]


def recognises(document: Any) -> bool:
    match document:
        case {"results": [{"command": _} as first, *_]}:
            return bool(first.keys() & {"times", "mean", "measurements"})
    return False


def read(document: Any, unit: str | None) -> Run:
    if (version := document.get("schema_version", 1)) not in range(1, NEWEST_FORMAT + 1):
        raise unknown_version("hyperfine export", version, f"formats up to {NEWEST_FORMAT}")
    file = _File.model_validate(document)
    return Run(
        source="hyperfine",
        machine=UNKNOWN_MACHINE,
        environment=DEFAULT_ENVIRONMENT,
        measured_at=with_zone(file.metadata.start_time),
        facts=known(arch=file.metadata.platform.architecture),
        results=distinct(map(_result, file.results)),
    )


def _result(entry: _Command) -> Result:
    name, params = entry.name or entry.command, entry.parameters
    # With --ignore-failure a crash is timed like any run, and would pass for a speed-up.
    codes = entry.exit_codes or [one.exit_code for one in entry.measurements]
    if bad := [code for code in codes if code != 0]:
        what = "was killed" if bad[0] is None else f"exited with {bad[0]}"
        reason = f"the command {what}; {len(bad)} of {len(codes)} runs failed"
        return Result(name, params, Status.FAILED, SECONDS, reason=reason)
    if times := entry.times or [one.time_wall_clock.value for one in entry.measurements]:
        result = from_processes(name, params, SECONDS, [[time] for time in times])
    else:
        result = from_value(name, params, SECONDS, entry.median or entry.mean)
    return replace(result, facts=_facts(entry), warnings=(TOO_SHORT,) if 0 in times else ())


def _facts(entry: _Command) -> Facts:
    runs = [
        {_FACT_NAMES.get(key, key): _bare(value) for key, value in (one.model_extra or {}).items()}
        for one in entry.measurements
    ]
    runs += [{"peak_memory_bytes": size} for size in entry.memory_usage_byte or ()]
    return medians([*runs, {"user_seconds": entry.user, "system_seconds": entry.system}])
