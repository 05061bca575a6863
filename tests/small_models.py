"""Models for the tests of `lanewise model` and `lw.accelerate`."""

import contextlib
from dataclasses import replace
from unittest import mock

from torch import nn

from lanewise.devices.selection import choose_device
from lanewise.models import catalog, search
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


class Gelu(nn.Module):
    """Its replacement is one of torch's operators, so it costs no kernel's compilation."""

    def forward(self, x):
        return 0.5 * x * (1 + (0.7978845608 * (x + 0.044715 * x**3)).tanh())


class Calling(nn.Module):
    """Its `forward` is a function of itself and of the inputs."""

    def __init__(self, function, **parts):
        super().__init__()
        self.function, self.linear, self.gelu = function, nn.Linear(32, 32), Gelu()
        for name, part in parts.items():
            setattr(self, name, part)
        self.eval()

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


@contextlib.contextmanager
def trying(*changes):
    """Inside, the search knows only those changes."""
    with (
        mock.patch.object(search, "TRIED", changes),
        mock.patch.dict(catalog._BY_NAME, {it.name: it for it in changes}),
    ):
        yield
