// A toy flow model, for causes.py: a dozen stages of different costs.
#include <vector>

namespace flow {

constexpr int SWEEPS = 4;
using Field = std::vector<double>;

inline double minmod(double a, double b) {
    return a * b <= 0 ? 0 : (a * a < b * b ? a : b);
}

double run(int steps);

}  // namespace flow
