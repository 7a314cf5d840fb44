"""Slowdowns of models/particles. They were committed, and the rules tuned, before any was tried.

Only their sizes were checked, with a stopwatch. Whoever tunes on them must write down new ones.
"""

from slowdowns import Slowdown

TOOLS, SETTINGS = "particles/tools.py", "particles/settings.py"

PYTHON = [
    Slowdown(
        "a loop for a vector operation",
        "kinetic_energy",
        'np.einsum("ij,ij", self.v, self.v)',
        "sum(a * a + b * b + c * c for a, b, c in self.v.tolist())",
    ),
    Slowdown(
        "a list that is copied to grow",
        "neighbours",
        "cells.setdefault(cell, []).append(number)",
        "cells[cell] = [*cells.get(cell, []), number]",
    ),
    Slowdown("eager logging", "thermostat", '"velocities %s", self.v[:40]', 'f"v {self.v[:40]}"'),
    Slowdown("a decorator", "spring", "def spring", "@checked\ndef spring", TOOLS),
    Slowdown("another module's constant", "constrain", "1e-4", "1e-9", SETTINGS),
    Slowdown(
        "exceptions",
        "charge_of",
        "    return charges.get(name, 0)",
        "    try:\n        return charges[name]\n    except KeyError:\n        return 0",
        TOOLS,
    ),
    Slowdown("a property that is not kept", "masses", "@functools.cached_property", "@property"),
    Slowdown("a default argument", "pairs", "near=120", "near=200"),
    Slowdown("compression, in a thread", "compress", "tobytes(), 1)", "tobytes(), 9)", TOOLS),
    Slowdown(
        "a new helper",
        "metadata",
        "def metadata(species):\n",
        "def validate(species):\n    names = [one['name'] for one in species]\n"
        "    assert all(names.count(name) == 1 for name in names)\n\n\n"
        "def metadata(species):\n    validate(species)\n",
        TOOLS,
    ),
]
MPI = [
    Slowdown("a wider halo", "halo", "HALO = 50", "HALO = 2000", SETTINGS),
    Slowdown(
        "gathering for a reduction",
        "momentum",
        "self.world.allreduce(self.v.sum(axis=0))[0]",
        "sum(row[0] for part in self.world.allgather(self.v.tolist()) for row in part)",
    ),
    Slowdown(
        "a message for each item",
        "parameters",
        "self.world.bcast(self.species[:5])",
        "[self.world.bcast(one) for one in self.species * 2]",
    ),
    Slowdown(
        "barriers in a loop",
        "neighbours",
        "            cells.setdefault",
        "            self.world.Barrier()\n            cells.setdefault",
    ),
    Slowdown(
        "rank 0 logs",
        "thermostat",
        "        return self.v.std()",
        "        if self.rank == 0:\n            log.debug(str(self.v[:60]))\n"
        "        return self.v.std()",
    ),
    Slowdown(
        "an uneven share",
        "pairs",
        "        gaps = self",
        "        near += 100 * self.rank\n        gaps = self",
    ),
    Slowdown(
        "rank 0 writes more",
        "checkpoint",
        "self.x[:500]",
        "self.x[: 500 if self.rank else 3000]",
    ),
    Slowdown(
        "rank 1 polls",
        "coulomb",
        "        charges = {",
        "        if self.rank:\n            __import__('time').sleep(0.001)\n        charges = {",
    ),
    Slowdown("both ranks iterate longer", "constrain", "0.001 * error", "0.0003 * error"),
    Slowdown("both ranks indent", "metadata", "dumps(species)", "dumps(species, indent=1)", TOOLS),
]
PYTHON_HARMLESS = [
    Slowdown("nothing", "step", "self.bonds() + self.coulomb()", "self.coulomb() + self.bonds()"),
    Slowdown("nothing", "bonds", "(length) for length in", "(bond) for bond in"),
]

CPP = [
    Slowdown(
        "an inlined method",
        "norm",
        "std::sqrt(x * x + y * y + z * z)",
        "std::hypot(std::hypot(x, y), z)",
        "vec.h",
    ),
    Slowdown("a virtual method", "energy", "s * s * s * s - s * s", "std::pow(s, 4) - s * s"),
    Slowdown(
        "a tree for an array", "bin", "std::vector<int> cells(4096)", "std::map<int, int> cells"
    ),
    Slowdown("a copy in a loop", "masses", "const auto& one : species", "auto one : species"),
    Slowdown("strided access", "spread", "row * MESH + column", "column * MESH + row"),
    Slowdown("a header's constant", "constrain", "ITERATIONS = 3", "ITERATIONS = 5", "vec.h"),
    Slowdown("insertion in front", "migrate", "push_back(one)", "insert(leaving.begin(), one)"),
    Slowdown("a lambda", "order", "a.y < b.y", "std::atan2(a.y, a.x) < std::atan2(b.y, b.x)"),
    Slowdown(
        "OpenMP, a critical section",
        "virial",
        " reduction(+ : sum)\n    for (int i = 0; i < 3 * COUNT; i++) {\n",
        "\n    for (int i = 0; i < 3 * COUNT; i++) {\n#pragma omp critical\n",
    ),
    Slowdown("more output", "report", "i += 100", "i += 1"),
]
CPP_HARMLESS = [
    Slowdown("nothing", "main", "total > 0 ? 0 : 1", "total <= 0"),
    Slowdown("nothing", "pairs", "j < i; j++", "j < i; ++j"),
]

FORTRAN = [
    Slowdown("a real exponent, inlined", "potential", "**6 -", "**6.1d0 -"),
    Slowdown("loop order", "spread_charge", "grid(i, j) = grid(i, j)", "grid(j, i) = grid(j, i)"),
    Slowdown("another module's parameter", "constrain", "iterations = 3", "iterations = 5"),
    Slowdown(
        "an array that is copied to grow",
        "migrate",
        "leaving = pack(x(3, :), x(3, :) < 0.1d0)",
        "allocate (leaving(0))\n    do i = 1, n\n"
        "      if (x(3, i) < 0.1d0) leaving = [leaving, x(3, i)]\n    end do",
    ),
    Slowdown("quadruple precision", "energy", "real(8) :: total", "real(16) :: total"),
    Slowdown(
        "OpenMP, an atomic update",
        "virial",
        " reduction(+:total)\n    do i = 0, 3 * n - 1\n",
        "\n    do i = 0, 3 * n - 1\n      !$omp atomic\n",
    ),
    Slowdown("deeper recursion", "far_field", "(x, 1, n, 16)", "(x, 1, n, 1)"),
    Slowdown(
        "type-bound", "rescale", "sum(x * self%temperature)", "sum(erf(x * self%temperature))"
    ),
    Slowdown(
        "strings",
        "find_species",
        "names(i)(1:1) == 'x'",
        "trim(adjustl(names(i))) // '_' == 'xenon_'",
    ),
    Slowdown(
        "outside any module",
        "langevin",
        "kick(:n / 8))",
        "kick)\n  kick = sqrt(-2 * log(1 - kick)) * cos(6.28d0 * kick)",
    ),
]
FORTRAN_HARMLESS = [
    Slowdown("nothing", "model", "grid = 1\n", "grid = 1d0\n"),
    Slowdown("nothing", "pairs", "pairs = 0\n", "pairs = 0d0\n"),
]

EXTENSION = [
    Slowdown("inlined", "wrap", "gap > 0.5 ? gap - 1 : gap", "remainder(gap, 1)"),
    Slowdown("a macro", "ewald", "SHELLS 4", "SHELLS 7"),
    Slowdown(
        "a sort for a minimum",
        "closest",
        "for (int i = 1; i < COUNT / 4; i++) copy[0] = fmin(copy[0], copy[i]);",
        "qsort(copy, COUNT / 4, sizeof(double), ascending);",
    ),
    Slowdown("a search in a loop", "residues", "sequence[i] ^ 32", 'strspn(sequence + i, "AC")'),
    Slowdown(
        "calls into Python",
        "total_mass",
        "Py_NewRef(PyList_GetItem(masses, i))",
        'PyObject_CallMethod(PyList_GetItem(masses, i), "__float__", NULL)',
    ),
    Slowdown(
        "a search for an index",
        "histogram",
        "bins[(int)(x[i] * 1023)]++;",
        "{\n        int bin = 0;\n        while (bin < x[i] * 100) bin++;\n"
        "        bins[bin]++;\n    }",
    ),
    Slowdown("OpenMP", "virial", "sum += x[i % COUNT]", "sum += log1p(x[i % COUNT])"),
    Slowdown("a division", "damping", "velocity * 0.9 + 1e-30", "sqrt(velocity) / 1.1 + 1e-30"),
    Slowdown(
        "a larger argument, from Python", "minimize", "(40000)", "(120000)", "particles/__init__.py"
    ),
    Slowdown(
        "a check of the input",
        "step",
        "    double total = pairs()",
        "    PyObject *distinct = PySet_New(masses), *sorted = PySequence_List(masses);\n"
        "    PyList_Sort(sorted), Py_DECREF(distinct), Py_DECREF(sorted);\n"
        "    double total = pairs()",
    ),
]
EXTENSION_HARMLESS = [
    Slowdown("nothing", "pairs", "j < i; j++", "j < i; ++j"),
    Slowdown("nothing", "step", "masses must be a list", "the masses are no list"),
]
