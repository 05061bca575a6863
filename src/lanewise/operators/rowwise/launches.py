"""From a problem and a variant to the launch of a kernel of include/rows.h."""

from __future__ import annotations

from lanewise.devices.interface import Device
from lanewise.operators.hip import Extent, Launch, int_bytes, prepare
from lanewise.operators.rowwise.problem import Problem
from lanewise.operators.rowwise.variants import WAVE, Variant, members_of, team_of, whole_waves
from lanewise.operators.workspaces import with_workspace
from lanewise.results.kernels import LaunchShape

MAX_PARTS = 1024  # as in include/row_splits.h
SUMMARY_BYTES = 8  # the most that any operator's takes
LEAST_BOUND = 256  # smaller blocks share this kernel


def plan_variant(device: Device, problem: Problem, variant: Variant) -> Launch:
    """A launch of (x, weight or 0, out)."""
    members = members_of(problem, variant.packs)
    blocks = -(-members // variant.threads)
    if variant.way == "split":
        return _plan_split(device, problem, variant, parts=min(blocks, MAX_PARTS))
    file, dtype = problem.operator.files[variant.way], problem.x.dtype
    if variant.way == "block":
        team = team_of(members)
        teams = max(1, variant.threads // team)
        shape = LaunchShape((-(-problem.rows // teams), 1, 1), (team, teams, 1))
        kernel = file.kernel(device, "in_block", dtype, *_template(problem, variant, shape))
    else:
        threads = whole_waves(-(-members // blocks))
        shape = LaunchShape((problem.rows * blocks, 1, 1), (threads, 1, 1))
        template = _template(problem, variant, shape)
        kernel = file.kernel(device, "in_cluster", dtype, blocks, *template)
    return prepare(kernel, shape, problem.x.gpu, problem.extents(), [problem.packed()])


def _plan_split(device: Device, problem: Problem, variant: Variant, parts: int) -> Launch:
    shape, gpu = LaunchShape((problem.rows * parts, 1, 1), (variant.threads, 1, 1)), problem.x.gpu
    template = _template(problem, variant, shape)
    kernels = problem.operator.files["split"].kernels(device, problem.x.dtype, *template)
    x, weight, out = problem.extents()
    summaries = Extent(shape.blocks * SUMMARY_BYTES, writable=True)
    values = [problem.packed(), int_bytes(parts)]
    summarize = prepare(kernels["summarize"], shape, gpu, [x, out, summaries], values)
    finish = prepare(kernels["finish"], shape, gpu, [x, weight, out, summaries], values)

    def launch(workspace: int, x: int, weight: int, out: int) -> None:
        summarize(x, out, workspace)
        finish(x, weight, out, workspace)

    return with_workspace(gpu, summaries.size_bytes, launch)


def _template(problem: Problem, variant: Variant, shape: LaunchShape) -> tuple[int, ...]:
    """RANK, THREADS, and the arguments of `Share`."""
    lanes = min(shape.block[0], WAVE)
    bound = max(LEAST_BOUND, 1 << (shape.threads_per_block - 1).bit_length())
    loose = -(-problem.loose // lanes)
    return problem.starts.rank, bound, lanes, variant.packs, loose, problem.is_shifted
