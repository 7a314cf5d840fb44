"""What a worker replies. Its requests are the public methods of its server, with their keywords.

Workers import this only for the type checker, since they may run on an older Python.
"""

from typing import Any, NotRequired, TypedDict

# A benchmark's module below the suite, its class if it has one, and its function.
Location = tuple[str, str | None, str]


class Package(TypedDict):
    version: str
    url: NotRequired[str | None]
    commit: NotRequired[str | None]


class Packages(TypedDict):
    packages: dict[str, Package]
    python: str
    runner: str | None  # asv_runner's version: empty if it has none, None if it is missing


class Definition(TypedDict):
    name: str
    location: Location
    has_init: bool  # its class runs code of its own for an instance
    kind: str  # the name of asv_runner's class
    unit: str
    version: str
    param_names: list[str]
    axes: list[list[str]]
    timeout: float | None
    cache_key: str | None
    cache_timeout: float | None
    repeat: float
    warms_up: bool


class Discovered(TypedDict):
    benchmarks: list[Definition]
    errors: dict[str, str]  # by class or function
    modules: list[str]


class Parameters(TypedDict):
    """Of a test, as pytest-benchmark saves them."""

    param: str | None
    params: dict[str, object] | None


class Test(Parameters):
    id: str  # pytest's node id
    file: str  # from the folder where pytest starts
    fullname: str
    shared: list[str]  # its fixtures that outlive a class, and that another benchmark uses too
    group: int  # those of one may be forked from one process


class Collected(TypedDict):
    tests: list[Test]
    errors: dict[str, str]  # by file or folder
    has_fixture: bool


class Loaded(TypedDict, total=False):
    forked: int  # the process that serves this row
    rank: int | None
    size: int | None


class Timing(TypedDict, total=False):
    """Of a benchmark that asv times."""

    number: int  # 0 leaves it to the runner
    may_keep_setup: bool
    has_wall_clock: bool
    sample_time: float
    warmup_time: float
    # Of a pytest test:
    rounds: int | None  # None leaves them to the runner
    is_repeatable: bool  # further rounds may be tried
    usual_seconds: float  # the least that an ordinary session would spend on its calls


class Ready(Timing):
    unit: str
    version: str


class Turn(TypedDict):
    value: float | None  # None if the first call raised
    cost: float  # seconds a sample
    raised: str | None
    ended: float  # its last sample, on the monotonic clock


class Watched(TypedDict):
    ran: list[tuple[str, int]]  # functions, by their file and first line
    imported: list[str]  # files


class HasCode(TypedDict):
    has_code: bool


class Sources(TypedDict):
    sources: dict[str, str]


class Ended(TypedDict):
    facts: object  # whatever `perfwatch_facts` returned
    used_gpu: bool | None
    ranks: NotRequired[dict[str, float]]


class Libraries(TypedDict):
    libraries: list[str]  # the name and size of each extension module that is loaded


# A function's name, its file, and a line in it.
Place = tuple[str, str, int]


class Launched(TypedDict):
    name: str
    calls: float
    seconds: float
    callers: list[Place]  # the innermost first
    parts: list[Place]  # the Python functions that it is compiled from


class Called(TypedDict):
    """By one caller."""

    place: Place
    calls: float
    own_seconds: float  # in its own code, and in the compiled code that it calls
    seconds: float


class Traced(TypedDict):
    place: Place
    calls: float
    recursive: float
    callees: list[Called]


class Profiled(TypedDict, total=False):
    """Counts and times are for one call."""

    sampled: list[dict[str, Any]]  # py-spy's, for each rank
    seconds: float
    functions: list[Traced]
    kernels: list[Launched]
