"""Launches Triton kernels on the simulator, with every check on."""

import contextlib
import functools
import inspect

import torch

import lanewise as lw
from lanewise.devices import storages
from lanewise.devices.sim import SimulatedDevice
from lanewise.devices.triton import simulating
from lanewise.targets import load_target

CHIPS = ["gfx1201", "gfx1100", "gfx1151", "gfx942"]


@functools.cache
def device(chip):
    return SimulatedDevice(load_target(chip))


@contextlib.contextmanager
def watched(chip="gfx1201"):
    with simulating(device(chip)), lw.watch(thorough=True) as report:
        yield report


@contextlib.contextmanager
def faultless(chip="gfx1201"):
    with watched(chip) as report:
        yield report
    assert report.kernels and not report.findings, report


def empty(*shape, dtype=torch.float32):
    """As a script's torch.empty on the GPU is."""
    tensor = torch.empty(*shape, dtype=dtype)
    storages.allocated(tensor.untyped_storage(), defined=False)
    return tensor


def random(*shape, dtype=torch.float32, seed=0):
    values = torch.randn(*shape, generator=torch.Generator().manual_seed(seed))
    return values.to(dtype) if dtype.is_floating_point else (values * 20).to(dtype)


def line_in(kernel, marker):
    lines, first = inspect.getsourcelines(kernel.fn)
    (found,) = [number for number, text in enumerate(lines, first) if marker in text]
    return found
