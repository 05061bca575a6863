"""Models for the tests of `lanewise model` and `lw.accelerate`."""

from dataclasses import replace

from torch import nn

from lanewise.devices.selection import choose_device
from lanewise.models.plans import write_plan
from lanewise.models.sessions import empty_plan
from lanewise.models.workloads import Request, Workload


class Stack(nn.Sequential):
    def __init__(self, width=32):
        layers = ((nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width)) for _ in range(3))
        super().__init__(*(it for layer in layers for it in layer))


def planned(folder, model, x, *changes):
    """The file of a plan with just those changes."""
    choice = choose_device("gpu" if x.is_cuda else "sim")
    plan = empty_plan(Workload(Request("test"), model, (x,)), choice)
    write_plan(replace(plan, changes=changes), folder / "plan.json")
    return folder / "plan.json"
