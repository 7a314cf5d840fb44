// A toy particle code, for causes.py.
#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "vec.h"

namespace md {

constexpr int COUNT = 20000, MESH = 512;

struct Species {
    std::string name;
    std::vector<double> table;
};

struct Potential {
    virtual double energy(double r) const = 0;
};

struct LennardJones : Potential {
    double energy(double r) const override {
        double s = 1 / (r * r * r + 1);
        return s * s * s * s - s * s;
    }
};

class System {
    std::vector<Vec> x;
    std::vector<Species> species{64, {"a name that is too long to be kept inline", std::vector<double>(400, 1)}};
    std::vector<double> mesh = std::vector<double>(MESH * MESH, 1);

public:
    System() {
        for (int i = 0; i < COUNT; i++) x.push_back({i * 7919 % 997 / 997., i * 31 % 991 / 991., i % 983 / 983.});
    }

    double pairs(const Potential& potential) const {
        double sum = 0;
        for (int i = 4; i < COUNT; i++)
            for (int j = i - 4; j < i; j++) sum += potential.energy((x[i] - x[j]).norm());
        return sum;
    }

    double bin() const {
        std::vector<int> cells(4096);
        for (const Vec& one : x) cells[int(one.x * 4095)]++;
        return cells[7];
    }

    double masses() const {
        double sum = 0;
        for (int repeat = 0; repeat < 100; repeat++)
            for (const auto& one : species) sum += one.table[repeat];
        return sum;
    }

    double spread() {
        for (int row = 0; row < MESH; row++)
            for (int column = 0; column < MESH; column++) mesh[row * MESH + column] += 1e-9;
        return mesh[5];
    }

    double constrain() const {
        double length = 1;
        for (int iteration = 0; iteration < ITERATIONS; iteration++)
            for (const Vec& one : x) length = (length + one.y) / (1 + length);
        return length;
    }

    double migrate() const {
        std::vector<Vec> leaving;
        for (const Vec& one : x)
            if (one.z < 0.08) leaving.push_back(one);
        return leaving.size();
    }

    double order() const {
        std::vector<Vec> some(x.begin(), x.begin() + 2000);
        std::sort(some.begin(), some.end(), [](const Vec& a, const Vec& b) { return a.y < b.y; });
        return some[9].y;
    }

    double virial() const;
};

double System::virial() const {
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 3 * COUNT; i++) {
        sum += x[i % COUNT].x * x[i % COUNT].y;
    }
    return sum;
}

namespace {

double report(int step) {
    char line[64];
    double length = 0;
    for (int i = 0; i < 2000; i += 100) length += std::snprintf(line, 64, "%d %g", step, i / 7.);
    return length;
}

}  // namespace
}  // namespace md

int main() {
    md::System system;
    md::LennardJones potential;
    double total = 0;
    for (int step = 0; step < 60; step++) {
        total += system.pairs(potential) + system.bin() + system.masses() + system.spread();
        total += system.constrain() + system.migrate() + system.order() + system.virial();
        total += md::report(step);
    }
    return total > 0 ? 0 : 1;
}
