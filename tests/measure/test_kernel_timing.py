"""The split by kernel for CuPy and GT4Py, in the Pythons that have them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """\
import json, sys
sys.path.insert(0, {workers!r})
import kernel_timing
del sys.path[0]
timing = kernel_timing.KernelTiming()
timing.install()
{prepare}
if __name__ == "__main__":
    step()
    timing.start()
    step()
    timing.stop()
    print(json.dumps([[launch[:2] for launch in timing.take()], timing.sources]))
"""
# Its clock counts milliseconds. No figure here is a real one.
CUPY = """\
import types
clock = [0]
class Event:
    def record(self): self.time = clock[0]
    def synchronize(self): pass
cuda = types.SimpleNamespace(Event=Event, get_elapsed_time=lambda a, b: b.time - a.time)
class RawKernel:
    def __init__(self, code, name): self.code, self.name = code, name
    def __call__(self, *_): clock[0] += len(self.code)
ElementwiseKernel = ReductionKernel = RawKernel
class ndarray:
    def set(self, values): clock[0] += 100
    def get(self): clock[0] += 200
def array(obj):
    if not isinstance(obj, ndarray):
        (obj := ndarray()).set(obj)
    return obj
def asarray(a): return array(a)
"""
CUPY_STEP = """\
import cupy
flux = cupy.RawKernel("abc", "flux")
def step():
    x = cupy.asarray(a=[1])
    flux(cupy.asarray(x), cupy.asarray(a=x), cupy.array(obj=x))
    x.get()
"""
CARTESIAN = """\
import numpy as np
from gt4py.cartesian.gtscript import PARALLEL, Field, computation, interval, stencil
@stencil("numpy")
def scale(owner: Field[float]):
    with computation(PARALLEL), interval(...):
        owner = 2 * owner
x = np.ones((4, 4, 4))
frozen = scale.freeze(origin={"owner": (0, 0, 0)}, domain=x.shape)
def step():
    scale(x)
    frozen(owner=x)
"""
NEXT = """\
import gt4py.next as gtx
I = gtx.Dimension("I")
Line = gtx.Field[gtx.Dims[I], gtx.float64]
@gtx.field_operator
def twice(x: Line) -> Line:
    return 2.0 * x
@gtx.program(backend=gtx.gtfn_cpu)
def scale(x: Line, y: Line):
    twice(x, out=y)
x, y = gtx.ones({I: 64}), gtx.ones({I: 64})
def step():
    scale(x, y, offset_provider={})
    scale(y, x, offset_provider={})
    if timing.is_on:
        assert [code.co_name for code in timing.parts["scale"]] == ["twice", "scale"]
"""


@pytest.fixture
def launches(checkout, tmp_path):
    def run(python, prepare):
        script = SCRIPT.format(workers=str(checkout / "perfwatch/measure/workers"), prepare=prepare)
        (tmp_path / "step.py").write_text(script)
        path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
        environment = os.environ | {"PATH": path, "GT4PY_CMAKE_BUILD_TYPE": "debug"}
        done = subprocess.run(
            [python, "step.py"], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run


def test_cupys_kernels_and_copies_are_timed_by_events(launches, tmp_path):
    (tmp_path / "cupy.py").write_text(CUPY)

    timed, sources = launches(sys.executable, CUPY_STEP)

    assert timed == [["copy to the device", 0.1], ["flux", 0.003], ["copy to the host", 0.2]]
    assert sources == {"flux": "abc"}


def test_opencls_commands_take_their_arguments_by_name(launches):
    prepare = """\
import pyopencl as cl
from perfwatch.device import get_device
queue = get_device("cpu").queue
kernel = cl.Program(queue.context, "__kernel void idle() {}").build(options=[]).idle
def step():
    sizes = dict(global_work_size=(1,), local_work_size=None)
    cl.enqueue_nd_range_kernel(queue=queue, kernel=kernel, **sizes)
    cl.enqueue_nd_range_kernel(queue, kernel=kernel, **sizes)
"""
    timed, _ = launches(sys.executable, prepare)

    assert [name for name, _ in timed] == ["idle", "idle"]


@pytest.mark.slow
def test_the_real_cupy_accepts_the_patches(launches, kernel_tool):
    prepare = """\
import inspect, cupy
def step():
    raw, each = cupy.RawKernel("", "a"), cupy.ElementwiseKernel("T x", "T y", "y = x", "b")
    assert (raw.code, raw.name, each.operation, each.name) == ("", "a", "y = x", "b")
    for patched in (type(raw).__call__, type(each).__call__, cupy.ndarray.get, cupy.asarray):
        assert patched.__module__ == "kernel_timing"
    for call, keyword in ((cupy.asarray, "a"), (cupy.array, "obj")):
        assert next(iter(inspect.signature(call).parameters)) == keyword
"""
    assert launches(kernel_tool("cupy/bin/python"), prepare) == [[], {}]


@pytest.mark.slow
@pytest.mark.parametrize(
    "prepare", [CARTESIAN, pytest.param(NEXT, marks=pytest.mark.long)], ids=["cartesian", "next"]
)
def test_gt4pys_own_timers_are_read(launches, kernel_tool, prepare):
    timed, _ = launches(kernel_tool("gt4py/bin/python"), prepare)

    assert [name for name, _ in timed] == ["scale", "scale"]
    assert all(seconds > 0 for _, seconds in timed)
