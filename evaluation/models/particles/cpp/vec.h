#include <cmath>

namespace md {

constexpr int ITERATIONS = 3;

struct Vec {
    double x, y, z;

    Vec operator-(const Vec& other) const { return {x - other.x, y - other.y, z - other.z}; }
    double norm() const { return std::sqrt(x * x + y * y + z * z); }
};

}  // namespace md
