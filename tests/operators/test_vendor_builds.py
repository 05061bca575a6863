"""On a real card, `lw.ops` is built by the vendor's own compiler, which needs no card to run."""

from dataclasses import replace

import pytest
import torch
from amd_builds import Recorder
from vendor_tools import use_rocm

from lanewise.compiler.vendor.kernels import build_kernels
from lanewise.operators.chips import chip_of
from lanewise.operators.hip import HipFile
from lanewise.operators.rowwise import calls
from lanewise.operators.spec import Case, load_operator, operator_names


def built(name, case, chip, vendor):
    """The names of the kernels that the case launches."""
    operator, recorder = load_operator(name), Recorder(chip)
    operator.fastest(*operator.draw_inputs(case, torch.Generator()), simulator=recorder)
    return [
        signature.name
        for file, instances in recorder.instances.items()
        for signature in build_kernels(
            HipFile(file).unit, vendor, recorder.target.arch, list(instances)
        )[1]
    ]


@pytest.mark.parametrize("name", operator_names())
@pytest.mark.parametrize("chip", ["gfx1100", "gfx942"])
def test_amds_own_compiler_builds_every_operator(name, chip, monkeypatch):
    use_rocm(monkeypatch)
    assert built(name, Case(load_operator(name).edge_shapes[-1], "bfloat16"), chip, "amd")


@pytest.mark.parametrize("name", ["softmax", "rms_norm"])
def test_long_rows_go_to_a_cluster_on_hopper(name, monkeypatch):
    pytest.importorskip("cuda.bindings")
    monkeypatch.setattr(calls, "chip_of", lambda device: replace(chip_of(device), card="an-h100"))
    assert built(name, Case((2, 50257), "float16"), "h100", "nvidia") == ["in_cluster"]
