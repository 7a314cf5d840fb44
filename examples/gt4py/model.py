"""A tracer that a steady wind carries along, and that diffuses. GT4Py times both programs."""

import os

import gt4py.next as gtx
from case import DIFFUSIVITY, SIZE, STEPS, WIND, initial_tracer

X, Y = gtx.Dimension("X"), gtx.Dimension("Y")
Field = gtx.Field[gtx.Dims[X, Y], gtx.float64]
# gtfn_gpu is for a GPU, and itir_python needs no compiler.
BACKEND = getattr(gtx, os.environ.get("MODEL_BACKEND", "gtfn_cpu"))


@gtx.field_operator
def upwind(q: Field, wind: gtx.float64) -> Field:
    return q - wind * (q - q(X - 1))


@gtx.field_operator
def smoothed(q: Field, diffusivity: gtx.float64) -> Field:
    return q + diffusivity * (q(X - 1) + q(X + 1) + q(Y - 1) + q(Y + 1) - 4.0 * q)


@gtx.program(backend=BACKEND)
def advect(q: Field, wind: gtx.float64, out: Field, n: gtx.int32):
    upwind(q, wind, out=out, domain={X: (1, n - 1), Y: (1, n - 1)})


@gtx.program(backend=BACKEND)
def diffuse(q: Field, diffusivity: gtx.float64, out: Field, n: gtx.int32):
    smoothed(q, diffusivity, out=out, domain={X: (1, n - 1), Y: (1, n - 1)})


def main() -> None:
    q, moved = (gtx.as_field([X, Y], initial_tracer(SIZE), allocator=BACKEND) for _ in range(2))
    for _ in range(STEPS):
        advect(q, WIND, moved, SIZE, offset_provider={})
        diffuse(moved, DIFFUSIVITY, q, SIZE, offset_provider={})
    print(f"The tracer's peak is {q.asnumpy().max():.9f}")


if __name__ == "__main__":
    main()
