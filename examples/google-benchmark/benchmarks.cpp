#include <benchmark/benchmark.h>

#include <vector>

#include "stencil.h"

template <class Stencil>
static void measure(benchmark::State& state, Stencil stencil) {
    const int n = state.range(0);
    std::vector<double> u(n * n, 1.0), out(n * n);
    for (auto _ : state) {
        stencil(u.data(), out.data(), n);
        benchmark::ClobberMemory();
    }
    state.SetBytesProcessed(state.iterations() * 2 * sizeof(double) * n * n);
}

static void Laplacian(benchmark::State& state) { measure(state, laplacian); }

static void Upwind(benchmark::State& state) {
    measure(state, [](const double* u, double* out, int n) { upwind(u, out, n, 0.4); });
}

// Short runs: the evidence comes from the number of rounds.
BENCHMARK(Laplacian)->ArgName("n")->Arg(64)->Arg(512)->MinTime(0.02);
BENCHMARK(Upwind)->ArgName("n")->Arg(512)->MinTime(0.02);

BENCHMARK_MAIN();
