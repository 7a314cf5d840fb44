"""The slowdowns that the rules for causes were tuned on: of models/flow, and between releases.

Each planted one comes with a harmless edit in another function, which must not be named.
"""

import re
from typing import NamedTuple


class Slowdown(NamedTuple):
    kind: str
    cause: str  # the function that should come first
    old: str
    new: str
    file: str = ""  # by default the model's main file

    def applied(self, source: str) -> str:
        assert self.old in source, self.old
        return source.replace(self.old, self.new, 1)

    def is_named(self, name: str) -> bool:
        return re.split(r"\.|::", name)[-1] == self.cause


CPP = [
    Slowdown("inlined", "minmod", "a * b <= 0 ?", "__builtin_atan(a * b) <= 0 ?", "model.h"),
    Slowdown("OpenMP", "diffuse", "out[i] = 0.25 *", "out[i] = 0.25 * std::tanh(9 * u[i]) *"),
    Slowdown(
        "a template", "pressure", "density * density * std::sqrt(density)", "std::pow(density, 2.5)"
    ),
    Slowdown(
        "a library's algorithm",
        "median",
        "std::nth_element(u.begin(), u.begin() + CELLS / 16, u.begin() + CELLS / 8)",
        "std::sort(u.begin(), u.begin() + CELLS / 2)",
    ),
    Slowdown("by value", "row_sum", "row_sum(const Field& u", "row_sum(Field u"),
    Slowdown("a header's constant", "smooth", "SWEEPS = 4", "SWEEPS = 6", "model.h"),
    Slowdown("a larger argument", "radiation", "relax(u, 20000)", "relax(u, 100000)"),
    Slowdown("a lost cache", "lookup", "if (found != values.end())", "if (key < 0)"),
    Slowdown("in a thread", "chemistry", "i += 4) sum += std::exp", "i += 1) sum += std::erfc"),
    Slowdown(
        "swapped conditions",
        "diagnostics",
        "i % 64 == 0 && std::atan(u[i]) > 0.5",
        "std::asinh(u[i]) > 0.5 && i % 64 == 0",
    ),
]
CPP_HARMLESS = [
    Slowdown("nothing", "advect", "u[i] -= 0.01 *", "u[i] += -0.01 *"),
    Slowdown("nothing", "relax", "double x = 1;", "double x = 1.0;"),
]

FORTRAN = [
    Slowdown("inlined", "minmod", "a * b <= 0)", "atan(a * b) <= 0)"),
    Slowdown("OpenMP", "diffuse", "next(i) = 0.25d0 *", "next(i) = 0.25d0 * tanh(9 * u(i)) *"),
    Slowdown("elemental", "pressure", "density * density * sqrt(density)", "density**2.5d0"),
    Slowdown("a temporary", "budget", "sum(u(:, j))", "sum(cshift(u(:, :16), j, 1)) / 16"),
    Slowdown("an intrinsic", "coupling", "matmul(u, u(:, 1))", "matmul(u, u(:, :96))"),
    Slowdown("a parameter", "smooth", "sweeps = 4", "sweeps = 6"),
    Slowdown("a larger argument", "radiation", "relax(u, 20000)", "relax(u, 100000)"),
    Slowdown("contained", "rate", "rate = exp(-x)", "rate = exp(-x) * gamma(x) * erfc(x)"),
    Slowdown("more calls", "chemistry", "do i = 1, cells, 4\n", "do i = 1, cells\n"),
    Slowdown("formatting", "diagnostics", "cells, 4096", "cells, 64"),
]
FORTRAN_HARMLESS = [
    Slowdown("nothing", "advect", "u(i) - 0.01d0 *", "u(i) - 1d-2 *"),
    Slowdown("nothing", "relax", "relax = 1\n", "relax = 1d0\n"),
]


def _python(only: str) -> list[Slowdown]:
    """`only` is a condition that the added work stands under."""
    return [
        Slowdown(
            "a deep copy", "configure", "copy.copy", f"(copy.deepcopy if {only} else copy.copy)"
        ),
        Slowdown(
            "swapped conditions",
            "active",
            'name.endswith("00") and is_valid(name)',
            'is_valid(name) and name.endswith("00")',
        ),
        Slowdown("a constant", "smooth", "SWEEPS = 4", "SWEEPS = 6"),
        Slowdown("a larger argument", "radiation", "(5000)", f"(20000 if {only} else 5000)"),
        Slowdown("a lost cache", "absorption", "@functools.cache\n", ""),
        Slowdown(
            "a list for a set",
            "registered",
            "in self.known",
            f"in (NAMES if {only} else self.known)",
        ),
        Slowdown(
            "compiled code",
            "advect",
            "self.u[1:],",
            f"np.sort(np.sin(self.u[1:])) if {only} else self.u[1:],",
        ),
        Slowdown("in a thread", "encode", "u[:300]", "u[:2500]"),
        Slowdown("its own code", "sweep", "0.9 * value + 0.1", "0.9 * abs(value) + 0.1 * abs(1)"),
    ]


PYTHON = [
    *_python("True"),
    Slowdown(
        "a sleep",
        "chemistry",
        "return np.exp",
        "__import__('time').sleep(0.001)\n        return np.exp",
    ),
]
MPI = [
    *_python("self.rank == 1"),
    Slowdown(
        "more messages",
        "exchange",
        "self.world.allreduce(self.u[:16].sum())",
        "sum(self.world.allreduce(part) for part in self.u[:100])",
    ),
]
PYTHON_HARMLESS = [
    Slowdown("nothing", "relax", "x = 1.0", "x = float(1)"),
    Slowdown("nothing", "step", "return total + self.exchange()", "return self.exchange() + total"),
]


class Release(NamedTuple):
    """A slowdown that a package's changelog admits to."""

    package: str
    versions: tuple[str, str]
    fixed_in: str
    causes: tuple[str, ...]  # the functions that the fix edits, as far as the slow version has them
    setup: str
    statement: str
    requirements: tuple[str, ...]


OLD_NUMPY = ("numpy==1.24.4", "python-dateutil", "pytz", "tzdata")
PANDAS = "import numpy as np, pandas as pd\n"
RELEASES = [
    Release(
        "django",
        ("4.1.9", "4.2.1"),
        "4.2.2",
        ("SQLCompiler._order_by_pairs",),
        "import django\nfrom django.conf import settings\n"
        "engine = {'ENGINE': 'django.db.backends.sqlite3', 'NAME': ':memory:'}\n"
        "settings.configure(DATABASES={'default': engine})\ndjango.setup()\n"
        "from django.db import models\n"
        "fields = {f'f{n}': models.IntegerField() for n in range(30)}\n"
        "meta = {'__module__': 'm', 'Meta': type('Meta', (), {'app_label': 'm'})}\n"
        "Wide = type('Wide', (models.Model,), fields | meta)",
        "str(Wide.objects.all().query)",
        ("asgiref", "sqlparse"),
    ),
    Release(
        "jsonschema",
        ("3.2.0", "4.2.1"),
        "4.3.1",
        ("RefResolver.resolve", "RefResolver.resolve_fragment"),
        "import jsonschema\n"
        "kinds = {f'k{n}': {'type': 'integer'} for n in range(50)}\n"
        "schema = {'definitions': kinds, 'items': {'$ref': '#/definitions/k1'}}\n"
        "validator = jsonschema.Draft7Validator(schema)",
        "validator.validate(list(range(100)))",
        ("attrs", "pyrsistent", "six", "setuptools<70"),
    ),
    Release(
        "pandas",
        ("1.5.3", "2.0.1"),
        "2.0.3",
        ("_factorize_keys",),
        PANDAS + "times = pd.date_range('2020', periods=100_000, freq='s')\n"
        "left, right = (pd.DataFrame({'t': times, name: 1}) for name in 'ab')",
        "left.merge(right, on='t')",
        OLD_NUMPY,
    ),
    Release(
        "pandas",
        ("1.5.3", "2.0.1"),
        "2.0.2",
        ("_make_concat_multiindex", "_Concatenator.__init__"),
        PANDAS + "import warnings\nwarnings.simplefilter('ignore')\n"
        "frame = pd.DataFrame({'key': (np.arange(2000) % 500).astype(str), 'value': 1.0})",
        "frame.groupby('key').apply(lambda group: group.copy())",
        OLD_NUMPY,
    ),
    Release(
        "pandas",
        ("2.0.3", "2.1.1"),
        "2.2.1",
        ("Series.combine_first",),
        PANDAS + "first = pd.Series(np.where(np.arange(100_000) % 3, 1.0, np.nan))\n"
        "second = pd.Series(np.ones(100_000))",
        "first.combine_first(second)",
        OLD_NUMPY,
    ),
]
