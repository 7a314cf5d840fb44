"""Functions in source files, and their names in binaries."""

import ast
import inspect

import pytest

from perfwatch.explain.outline import outline
from perfwatch.measure.stacks.symbols import plain_name

CPP = """\
#define OPEN {  // }
namespace flow::detail {
const int table[] = {1, 2};
template <class T, int N = size<T>()>
struct Grid : Base<T> {
  public:
    Grid(int n) : size{n}, text("}") {
    }
    T operator()(int i) const { return [&] { return i; }(); }
};
__global__ void __launch_bounds__(256)
step(std::function<void(int)> f) {
    /* } */ char c = '{';
}
}
extern "C" {
int Model::run() noexcept(true) { return 1'000; }
}
BENCHMARK_F(Fixture, Copy)(benchmark::State& state) {}
"""
FORTRAN = """\
module physics
  interface
    subroutine elsewhere(x)
    end subroutine
  end interface
contains
  ! function in_a_comment(x)
  pure real(kind=selected_real_kind(8)) FUNCTION Rate(x) result(y)
    call inner('end')
    if (x > 0) then
    end if
  contains
    subroutine inner(text)
    endsubroutine inner
  END
end module
"""
CYTHON = (
    "cdef extern from 'a.h':\n    pass\ncdef class A:\n    cpdef double f(self):\n        pass\n"
)


@pytest.mark.parametrize(
    "file, text, spans",
    [
        (
            "a.cu",
            CPP,
            [
                ("flow::detail::Grid::Grid", 7, 8),
                ("flow::detail::Grid::operator()", 9, 9),
                ("flow::detail::step", 11, 14),
                ("Model::run", 17, 17),
                ("BENCHMARK_F(Fixture, Copy)(benchmark::State& state)", 19, 19),
            ],
        ),
        ("a.F90", FORTRAN, [("elsewhere", 3, 4), ("Rate", 8, 15), ("inner", 13, 14)]),
        ("a.pyx", CYTHON, [("A.f", 4, 5)]),
        ("a.txt", "def f():\n    pass", []),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_functions_are_found_with_their_lines(file, text, spans, newline):
    found = outline(file, text.replace("\n", newline)).spans
    assert [(span.name, span.start, span.end) for span in found] == spans


@pytest.mark.parametrize("module", [inspect, ast, pytest.FixtureRequest])
def test_pythons_functions_start_where_its_parser_says(module):
    text = inspect.getsource(inspect.getmodule(module))
    nodes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef)]
    expected = {(node.name, min(n.lineno for n in (node, *node.decorator_list))) for node in nodes}

    found = outline("a.py", text)

    assert {(span.name.rpartition(".")[2], span.start) for span in found.spans} == expected
    assert all(found.at(node.body[-1].lineno) for node in nodes)


@pytest.mark.parametrize(
    "symbol, name",
    [
        ("flow::diffuse(std::vector<double> const&) [clone ._omp_fn.0]", "flow::diffuse"),
        ("double flow::pressure<double>(double)", "flow::pressure"),
        ("double pressure<double>(double)", "pressure"),
        ("(anonymous namespace)::Grid::at(int) const", "Grid::at"),
        ("flow::run(int)::{lambda()#1}::operator()() const", "flow::run"),
        ("__physics_MOD_radiation._omp_fn.1", "radiation"),
        ("physics_mp_radiation_", "radiation"),
        ("radiation_", "radiation"),
        ("solve.constprop.0", "solve"),
        ("bool Less<int>::operator()<Iterator>(Iterator, Iterator)", "Less::operator()"),
        ("waiting in MPI", "waiting in MPI"),
    ],
)
def test_a_symbol_has_the_name_that_the_source_gives_it(symbol, name):
    assert plain_name(symbol) == name
