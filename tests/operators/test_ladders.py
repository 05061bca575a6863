"""Every rung of every operator, found as `bench` finds them."""

import contextlib
import functools
import itertools
import re

import pytest
import torch
import triton
from amd_builds import AMD_CHIPS, Recorder

import lanewise as lw
from lanewise.devices.selection import choose_device, open_device
from lanewise.devices.triton import simulating
from lanewise.judging.trials import draw_trial
from lanewise.operators.hip import HipFile
from lanewise.operators.ladder import ladder
from lanewise.operators.scratch import SCRATCH_FLOATS
from lanewise.operators.spec import FOLDER, Case, load_operator, operator_names

OPERATORS = list(map(load_operator, operator_names()))
RUNGS = [rung for operator in OPERATORS for rung in ladder(operator)]
PORTABLE = [rung for rung in RUNGS if "hopper" not in rung.needs]
CPU = torch.device("cpu")


def label(rung):
    return f"{rung.operator.name}/{rung.name}"


def is_top(rung):
    return rung == [each for each in PORTABLE if each.operator is rung.operator][-1]


def marked(rung, *values):
    """Of the Triton rungs, only each ladder's top one runs on the oldest Triton too."""
    marks = [pytest.mark.triton] * (rung.language == "triton" and is_top(rung))
    return pytest.param(rung, *values, marks=marks, id="-".join([label(rung), *values]))


@functools.cache
def device_named(name):
    return open_device(choose_device(name))


def cases_of(rung, dtype, shapes):
    """Each shape and each set of options once, which is fewer builds than all their pairs."""
    dtype = dtype if dtype in rung.dtypes else rung.dtypes[0]
    options = rung.operator.option_sets
    count = max(len(shapes), len(options))
    pairs = zip(itertools.cycle(shapes), itertools.cycle(options), strict=False)
    return [Case(shape, dtype, each) for shape, each in itertools.islice(pairs, count)]


def check(rung, device, cases, memory=CPU):
    launch = rung.launcher(device)
    scratch = [torch.zeros(n, device=memory) for n in rung.operator.scratch_floats]
    for case in cases:
        trial = draw_trial(rung.operator, case, memory)
        out = trial.poisoned_output()
        launch(*trial.inputs, *scratch, out, **case.keywords)
        assert trial.fault_in(out) is None, str(case)
        assert not any(each.view(torch.int32).any() for each in scratch)


def launch_unchecked(rung, device, dtype):
    operator, launch = rung.operator, rung.launcher(device)
    for case in cases_of(rung, dtype, operator.edge_shapes[-2:]):
        trial = draw_trial(operator, case, CPU)
        scratch = [torch.zeros(n) for n in operator.scratch_floats]
        launch(*trial.inputs, *scratch, trial.poisoned_output(), **case.keywords)


@pytest.mark.parametrize("rung", RUNGS, ids=label)
def test_a_rung_opens_with_its_reasoning(rung):
    opening = rung.path.read_text().partition("\n\n")[0]
    labels = re.findall(r"^(?://|#) (\w+): ", opening, re.MULTILINE)
    before = [] if rung.path.name.startswith("01") else ["Before"]
    assert [each for each in labels if each not in ("Needs", "Types")] == [*before, "Now", "Watch"]
    assert rung.idea.endswith(".")
    assert set(rung.dtypes) <= set(rung.operator.dtypes)


def test_a_rung_says_why_it_is_not_for_a_chip():
    clusters = next(rung for rung in RUNGS if label(rung) == "softmax/hip/07_clusters")
    assert clusters.obstacle(Recorder("h100"), "float32") == "needs a real Hopper GPU"
    assert RUNGS[0].obstacle(Recorder("gfx942"), "float32") is None
    assert RUNGS[0].obstacle(Recorder("gfx942"), "int8").startswith("takes only float32")


def simulations():
    """Waves of 32 lanes and of 64, and both layouts of WMMA."""
    for rung in PORTABLE:
        yield marked(rung, "gfx1201", "float32")
        yield marked(rung, "gfx1100" if rung.needs else "gfx942", "bfloat16")


@pytest.mark.parametrize(("rung", "chip", "dtype"), list(simulations()))
def test_a_portable_rung_is_right_and_free_of_findings(rung, chip, dtype, findings):
    device = device_named(f"sim:{chip}")
    driver = simulating(device) if rung.language == "triton" else contextlib.nullcontext()
    shapes = rung.operator.edge_shapes[0 if chip == "gfx1201" else -2 :]  # each may cost a build
    with driver:
        check(rung, device, cases_of(rung, dtype, shapes))
    assert findings == []


def test_a_rung_that_lacks_a_barrier_would_be_found(findings):
    source = (FOLDER / "include" / "reduce.h").read_text().replace("__syncthreads();", "")
    kernel = "__global__ void total(float* x) { x[threadIdx.x] = sum_across_block<64>(1); }"
    module = lw.compile(source + kernel, "sim", [f"-I{FOLDER / 'include'}"])
    with contextlib.suppress(lw.KernelError):
        module.total[1, 64](torch.zeros(64))
    assert {each.kind for each in findings} >= {"race"}


@pytest.mark.gpu
@pytest.mark.parametrize("rung", RUNGS, ids=label)
def test_rung_on_a_gpu(rung):
    operator, device = rung.operator, device_named("gpu")
    if obstacle := rung.obstacle(device, rung.dtypes[0]):
        pytest.skip(obstacle)
    for dtype in rung.dtypes:
        cases = cases_of(rung, dtype, [*operator.edge_shapes, operator.cases[0].shape])
        check(rung, device, cases, torch.device("cuda"))


@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.name)
@pytest.mark.parametrize("chip", AMD_CHIPS)
def test_hip_rungs_compile_for_amd_without_spills(chip, operator):
    recorder = Recorder(chip)
    for rung in ladder(operator):
        if rung.language == "hip" and not rung.obstacle(recorder, rung.dtypes[0]):
            launch_unchecked(rung, recorder, "float16")
    assert not {name: it for name, it in recorder.scratch_bytes().items() if it != 0}


@pytest.mark.parametrize(
    ("rung", "chip"),
    [marked(rung, chip) for rung in PORTABLE if rung.language == "triton" for chip in AMD_CHIPS],
)
def test_triton_rungs_compile_for_amd_and_the_top_one_without_spills(rung, chip, monkeypatch):
    listings, run = [], triton.JITFunction.run

    def only_compile(kernel, *values, **options):
        listings.append(run(kernel, *values, **{**options, "warmup": True}).asm["amdgcn"])

    monkeypatch.setattr(triton.JITFunction, "run", only_compile)
    device = device_named(f"sim:{chip}")
    with simulating(device):  # in the types that were simulated, so those builds serve here too
        launch_unchecked(rung, device, "float32" if chip == "gfx1201" else "bfloat16")
    assert listings
    assert all(chip in each for each in listings)
    if is_top(rung):
        assert all(re.search(r"\.vgpr_spill_count: +0\b", each) for each in listings)


def test_the_scratch_of_sum_has_a_slot_for_every_block():
    files = map(HipFile, (FOLDER / "sum").rglob("*.hip"))
    assert max(file.constants.get("MAX_BLOCKS", 0) for file in files) == SCRATCH_FLOATS
