"""perfwatch.toml: every setting is optional."""

import re
import shlex
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from perfwatch.model import Params, case_name, units
from perfwatch.model.errors import InputError
from perfwatch.project.config.names import NameMapping, apply_renames, check_renames
from perfwatch.project.config.tables import (
    Accepted,
    Bot,
    DeviceCode,
    MachineName,
    Name,
    Reference,
    Shell,
    Site,
    Table,
    Text,
    Variant,
)
from perfwatch.project.files import (
    MAX_CONFIG_BYTES,
    MAX_DEPTH,
    TOO_DEEP,
    as_text,
    describe,
    naming,
    read_bytes,
)

Percent = Annotated[float, Field(ge=0, lt=1000)]
# tomllib takes time and memory by the square of a dotted key's length.
_DEEP_KEY = re.compile(rf"^[ \t[]*+(?:[^.=#\n]++\.){{{MAX_DEPTH}}}", re.MULTILINE)


class Criterion(NamedTuple):
    """How one row is judged."""

    threshold: float  # percent
    higher_is_better: bool
    direction_is_guessed: bool
    informational: bool = False  # it is measured and shown, and decides nothing


def _words(command: object) -> list[str]:
    if not isinstance(command, str):
        raise ValueError('give a command as one string, as in launcher = "mpiexec -n 4"')
    return shlex.split(command)


def _lower_case(word: object) -> object:
    return word.strip().lower() if isinstance(word, str) else word


class Override(Table):
    pattern: re.Pattern[str]
    direction: Annotated[Literal["lower", "higher"] | None, BeforeValidator(_lower_case)] = None
    threshold: Percent | None = None
    informational: bool | None = None
    isolate: bool = False
    launcher: Annotated[tuple[str, ...] | None, BeforeValidator(_words)] = None


_ONE_OR_MORE = BeforeValidator(lambda names: [names] if isinstance(names, str) else names)
_OneOrMore = Annotated[tuple[str, ...], _ONE_OR_MORE]


def _arguments(line: object) -> object:
    if not isinstance(line, str) or "\0" in line:
        raise ValueError('give pytest\'s arguments as one string, as in "tests -k stencil"')
    shlex.split(line)
    return line.strip()


class Config(Table):
    command: Shell = None  # a program that is measured in place of an asv suite
    pytest: Annotated[str | None, BeforeValidator(_arguments)] = None  # or the tests of these
    build_command: Shell = None
    command_timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    unit: Text | None = None  # of result files that name none
    main_branch: Name | None = None
    threshold: Percent = 2.0
    exclusive: bool = False
    compile_timeout: float = Field(default=900.0, ge=0)
    overrides: tuple[Override, ...] = Field(default=(), alias="benchmark")
    accepted: tuple[Accepted, ...] = ()
    renamed: Annotated[dict[str, str], BeforeValidator(check_renames)] = {}
    machines: dict[MachineName, Annotated[tuple[MachineName, ...], _ONE_OR_MORE]] = {}
    mapping: NameMapping = NameMapping()
    given_reference: Reference = Field(default=None, alias="reference")
    reference_file: Text | None = None
    explained_rows: Annotated[int, Field(ge=0, le=20)] = 5
    total_timer: _OneOrMore = ()  # names, with * and ? as wildcards
    site: Site = Site()
    bot: Bot = Bot()
    device_code: DeviceCode = DeviceCode()

    @model_validator(mode="after")
    def _measures_one_thing(self) -> Self:
        if self.command is not None and self.pytest is not None:
            raise ValueError("give `command` or `pytest`, but not both")
        return self

    @property
    def kind(self) -> Literal["asv", "pytest", "command"]:
        """Of what is measured."""
        if self.command is not None:
            return "command"
        return "asv" if self.pytest is None else "pytest"

    @property
    def reference(self) -> Variant | None:
        return self.given_reference if isinstance(self.given_reference, Variant) else None

    @property
    def reference_label(self) -> str | None:
        """Of stored runs, against which the site draws main and pull requests."""
        return self.given_reference if isinstance(self.given_reference, str) else None

    def with_threshold(self, threshold: float | None) -> "Config":
        if threshold is None:
            return self
        if not 0 <= threshold < 1000:
            raise InputError(f"--threshold is a percentage from 0 to 1000, not {threshold}")
        return self.model_copy(update={"threshold": threshold})

    def criterion(self, benchmark: str, params: Params, unit: str) -> Criterion:
        """The unit's direction and the common threshold, then each override that matches."""
        threshold, higher_is_better = self.threshold, units.is_better_higher(unit)
        informational = False
        for override in self.overrides:
            if matches(override.pattern, benchmark, params):
                if override.threshold is not None:
                    threshold = override.threshold
                if override.direction is not None:
                    higher_is_better = override.direction == "higher"
                if override.informational is not None:
                    informational = override.informational
        if higher_is_better is None:
            guess = units.guess_better_higher(benchmark, unit)
            return Criterion(threshold, guess, True, informational)
        return Criterion(threshold, higher_is_better, False, informational)

    def isolates(self, benchmark: str, params: Params) -> bool:
        return any(
            one.isolate and matches(one.pattern, benchmark, params) for one in self.overrides
        )

    def launcher(self, benchmark: str, params: Params) -> tuple[str, ...]:
        """The command that starts the row's ranks, by the last override that has one."""
        for override in reversed(self.overrides):
            if override.launcher is not None and matches(override.pattern, benchmark, params):
                return override.launcher
        return ()

    def machine_name(self, stored: str) -> str:
        """The name that `[machines]` gives to a stored machine, else its own."""
        for name, aliases in self.machines.items():
            # Brackets are common in machine names, so only * and ? are wildcards.
            if any(fnmatchcase(stored, alias.replace("[", "[[]")) for alias in aliases):
                return name
        return stored

    def current_name(self, benchmark: str, params: Params) -> tuple[str, Params]:
        """What `[renamed]` says that a stored benchmark and its parameters are called today."""
        return apply_renames(self.renamed, benchmark, params)


def matches(pattern: re.Pattern[str], benchmark: str, params: Params) -> bool:
    return bool(pattern.search(benchmark)) or matches_name(pattern, case_name(benchmark, params))


def matches_name(pattern: re.Pattern[str], name: str) -> bool:
    """As a regular expression, or as the name with or without its module or folder."""
    text = pattern.pattern
    is_named = f".{name}".endswith((f".{text}", f"::{text}", f"/{text}"))
    return is_named or bool(pattern.search(name))


def load_config(path: Path) -> Config:
    if not path.exists():
        return Config()
    with naming(path):
        return parse_config(read_bytes(path, MAX_CONFIG_BYTES))


def parse_config(content: bytes) -> Config:
    text = as_text(content)
    if _DEEP_KEY.search(text):
        raise InputError(TOO_DEEP)
    try:
        return Config.model_validate(tomllib.loads(text), context=Config.known_keys())
    except ValidationError as error:
        raise InputError(describe(error)) from error
    except ValueError as error:
        raise InputError(f"not valid TOML ({error})") from error
    except RecursionError as error:
        raise InputError(TOO_DEEP) from error
