// Two stencils on a square grid of n by n cells, stored row by row.
#pragma once

void laplacian(const double* u, double* out, int n);
void upwind(const double* u, double* out, int n, double wind);
