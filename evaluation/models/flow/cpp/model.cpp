#include "model.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <thread>
#include <unordered_map>

namespace flow {

constexpr int SIDE = 256, CELLS = SIDE * SIDE;

struct Table {
    std::unordered_map<int, double> values;

    double lookup(int key) {
        auto found = values.find(key);
        if (found != values.end()) return found->second;
        return values[key] = std::lgamma(key + 1.5);
    }
};

void advect(Field& u) {
    for (int i = 1; i < CELLS - 1; i++)
        u[i] -= 0.01 * minmod(u[i] - u[i - 1], u[i + 1] - u[i]);
}

void diffuse(const Field& u, Field& out) {
#pragma omp parallel for
    for (int i = SIDE; i < CELLS - SIDE; i++)
        out[i] = 0.25 * (u[i - 1] + u[i + 1] + u[i - SIDE] + u[i + SIDE]);
}

template <typename Real>
Real pressure(Real density) {
    return density * density * std::sqrt(density);
}

double equation_of_state(const Field& u) {
    double sum = 0;
    for (double density : u) sum += pressure(density);
    return sum;
}

double median(Field u) {
    std::nth_element(u.begin(), u.begin() + CELLS / 16, u.begin() + CELLS / 8);
    return u[CELLS / 16];
}

double row_sum(const Field& u, int row) {
    return std::accumulate(u.begin() + row * SIDE, u.begin() + (row + 1) * SIDE, 0.0);
}

double budget(const Field& u) {
    double sum = 0;
    for (int row = 0; row < SIDE; row++) sum += row_sum(u, row);
    return sum;
}

void smooth(Field& u) {
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (int i = 1; i < CELLS; i++) u[i] = 0.999 * u[i] + 0.001 * u[i - 1];
}

double relax(const Field& u, int iterations) {
    double x = 1;
    for (int i = 0; i < iterations; i++) x = 0.5 * (x + u[i % CELLS] / x);
    return x;
}

double radiation(const Field& u, Table& table) {
    double sum = relax(u, 20000);
    for (int i = 0; i < CELLS; i += 2) sum += table.lookup(i % 512);
    return sum;
}

double chemistry(const Field& u) {
    double sum = 0;
    for (int i = 0; i < CELLS; i += 4) sum += std::exp(-u[i]);
    return sum;
}

double diagnostics(const Field& u) {
    double sum = 0;
    for (int i = 0; i < CELLS; i++)
        if (i % 64 == 0 && std::atan(u[i]) > 0.5) sum += u[i];
    return sum;
}

double run(int steps) {
    Field u(CELLS), next(CELLS, 1.5);
    Table table;
    for (int i = 0; i < CELLS; i++) u[i] = 1 + (i * 7919 % 1000) / 1000.0;
    double total = 0;
    for (int step = 0; step < steps; step++) {
        advect(u);
        diffuse(u, next);
        smooth(next);
        total += equation_of_state(u) + median(u) + budget(next);
        total += radiation(u, table) + diagnostics(u);
#ifdef PROGRAM
        std::thread([&] { total += chemistry(u); }).join();
#else
        total += chemistry(u);
#endif
    }
    return total;
}

}  // namespace flow

#ifdef PROGRAM
int main() { return flow::run(60) > 0 ? 0 : 1; }
#else
#include <Python.h>

static PyObject* run(PyObject*, PyObject* steps) {
    return PyFloat_FromDouble(flow::run(PyLong_AsLong(steps)));
}

static PyMethodDef methods[] = {{"run", run, METH_O, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "flow", nullptr, -1, methods};
PyMODINIT_FUNC PyInit_flow() { return PyModule_Create(&definition); }
#endif
