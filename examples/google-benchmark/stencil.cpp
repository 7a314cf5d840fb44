#include "stencil.h"

void laplacian(const double* u, double* out, int n) {
    for (int j = 1; j < n - 1; ++j)
        for (int i = 1; i < n - 1; ++i) {
            const int at = j * n + i;
            out[at] = u[at - 1] + u[at + 1] + u[at - n] + u[at + n] - 4 * u[at];
        }
}

void upwind(const double* u, double* out, int n, double wind) {
    for (int at = 1; at < n * n; ++at) out[at] = u[at] - wind * (u[at] - u[at - 1]);
}
