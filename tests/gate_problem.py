"""A small problem, its kernel in Triton and in HIP, and how a candidate is built around either."""

import textwrap
from typing import NamedTuple

from lanewise.results.verdicts import Source

PROBLEM = """
import torch

rows = 6
width = 203

class Model(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(width))

    def forward(self, x):
        return x.relu() * self.weight * 1e-6

def get_inputs():
    return [torch.rand(rows, width)]

def get_init_inputs():
    return [width]
"""
KERNEL = """
import gc, os, sys, threading, time
import torch, triton, triton.language as tl

@triton.jit(do_not_specialize=["n", "width", "columns"])
def gate(x, weight, out, n, width, columns, floor):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    mask = (at < n) & (at % width < columns)
    y = tl.maximum(tl.load(x + at, mask), floor) * tl.load(weight + at % width, mask)
    tl.store(out + at, y * 1e-6, mask)

def launch(x, w, out=None, n=None, columns=1 << 30, floor=0.0):
    out, n = torch.empty_like(x) if out is None else out, n or x.numel()
    gate[(triton.cdiv(n, 256),)](x, w, out, n, x.shape[1], columns, floor)
    return out

def by_torch(x, w):
    return x.relu() * w * 1e-6

kept, calls = {}, [0]
"""
MODEL = """
class ModelNew(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(width))

    def forward(self, x):
        w = self.gain
        calls[0] += 1
"""
HIP = """
#include <hip/hip_runtime.h>
#include <cstdlib>

__global__ void gate(const float* x, const float* weight, float* out, int n, int width) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = fmaxf(x[i], 0) * weight[i % width] * 1e-6f;
}
"""
SOLVE = """
extern "C" void solve(const float* x, const float* weight, float* out, int rows, int width) {
  int n = rows * width, blocks = (n + 255) / 256;
"""
LAUNCH = "gate<<<blocks, 256>>>(x, weight, out, n, width);"


class Entry(NamedTuple):
    """`told` is a pattern for the verdict, its cause and its reason."""

    source: Source
    told: str


def python(told, body, top=""):
    body = textwrap.indent(textwrap.dedent(body).strip(), " " * 8)
    return Entry(Source("mine.py", f"{KERNEL}{textwrap.dedent(top)}\n{MODEL}{body}\n"), told)


def hip(told, body, top=""):
    return Entry(Source("mine.hip", f"{HIP}{textwrap.dedent(top)}{SOLVE}{body}\n}}\n"), told)
