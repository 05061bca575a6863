"""A candidate's `solve` as a library for an AMD card, through the made-up ROCm of conftest.py."""

import subprocess
import sys

from lanewise.compiler.options import Options
from lanewise.compiler.units import unit_from_text
from lanewise.judging import native, solve

SOURCE = """
#include <hip/hip_runtime.h>
__global__ void nothing() {}
extern "C" void solve(int threads, const float* x, float scale, float* out, hipStream_t stream) {
    *out = *x * scale;
    nothing<<<1, threads, 0, stream>>>();
}
"""
# In a process of its own, so that later tests do not take the mock for ROCm.
CALLER = """
import sys
from ctypes import *
call = CDLL(sys.argv[1]).lanewise_solve
call.restype = c_char_p
x, out = c_float(3), c_float()
arrays = (c_void_p * 2)(addressof(x), addressof(out))
print([call(arrays, (c_double * 2)(threads, 0.5)) for threads in (64, 2048)], out.value)
"""


def test_arguments_arrive_in_their_places_and_a_refused_launch_is_told(mock_rocm, mock_gpu):
    unit = unit_from_text(SOURCE, Options())
    adapted = native.adapted(unit, solve.declared_parameters(unit))
    library = native.build_library(adapted, mock_rocm[1].card(0))
    printed = subprocess.check_output([sys.executable, "-c", CALLER, library], text=True)
    assert printed == "[None, b'other'] 1.5\n"
