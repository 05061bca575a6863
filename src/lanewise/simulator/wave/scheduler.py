"""The native loop that runs blocks, and each block's waves in turn from barrier to barrier."""

from __future__ import annotations

import functools
from collections.abc import Callable

from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function
from lanewise.simulator.wave.code import Assembly, Code, Reg
from lanewise.simulator.wave.context import tally
from lanewise.simulator.wave.entry import write_kernel
from lanewise.simulator.wave.kernel import KernelPlan
from lanewise.simulator.wave.recording import record
from lanewise.simulator.wave.state import (
    BLOCK,
    LAUNCH,
    SITE_BYTES,
    WAVE,
    WORKER,
    Fault,
    Record,
    Shadow,
    Status,
)

# A block whose waves have spun this many rounds is set aside, so that other blocks can run.
SPIN_ROUNDS = 16


def wave_code(
    module: Module, function: Function, plan: KernelPlan, start: str, resume_name: str
) -> Assembly:
    """A module with two functions of a worker and the memory for one block, which return a Status.

    The first runs new blocks in that memory until there are none or one cannot finish.
    The second carries on with the block that is in it.
    """
    assembly = Assembly(plan.target.wave_size)
    resume = functools.partial(
        _resume, functools.partial(write_kernel, module, function, plan), plan
    )
    resumer, starter = (Code(assembly, it, [("ptr", 0)] * 2) for it in (resume_name, start))
    resumer.is_exported = starter.is_exported = True
    resumer.ret(*resumer.call("resume", resume, *resumer.parameters))
    _start(resume, plan, starter, *starter.parameters)
    return assembly


def _wave(worker: Record, block: Reg, number: Reg) -> Record:
    return WAVE.at(block + BLOCK.size + number * worker["wave_bytes"])


def _start(
    resume: Callable[..., None], plan: KernelPlan, code: Code, worker_at: Reg, block_at: Reg
) -> None:
    worker, block = WORKER.at(worker_at), BLOCK.at(block_at)
    launch = LAUNCH.at(worker["launch"])
    with code.loop():
        step = worker["blocks_at_a_time"]
        first = code.emit(f"atomicrmw add {launch.field('next_block')}, {step} seq_cst", "i64")
        with code.when(first.test("uge", worker["last_block"])):
            code.ret(code.constant(Status.DONE))
        with code.count(first, code.intrinsic("umin", first + step, worker["last_block"])) as index:
            row = index.apply("udiv", worker["grid_x"])
            block["index"], block["votes"], block["cycles"] = index, 0, 0
            block["x"] = index - row * worker["grid_x"]
            block["y"] = row.apply("urem", worker["grid_y"])
            block["z"] = row.apply("udiv", worker["grid_y"])
            # Cleared, so that a result never depends on which block this worker ran before.
            lds = _wave(worker, block_at, worker["waves"]).address
            code.fill(lds, 0, worker["lds_bytes"])
            if plan.checked:
                # Triton's LDS is the compiler's, which reads padding that it never wrote.
                fresh = Shadow.DEFINED if plan.is_triton else Shadow.NEVER_WRITTEN
                code.fill(lds + worker["own_shadow"], fresh, worker["lds_bytes"])
                block["lds_known_defined"], block["lds_tainted"] = 0, 0
            with code.count(code.constant(0), worker["waves"]) as number:
                wave = _wave(worker, block_at, number)
                wave["status"], wave["resume"] = Status.READY, 0
            (status,) = code.call("resume", resume, worker_at, block_at)
            with code.when(status.test("ne", Status.DONE)):
                code.ret(status)


def _resume(
    kernel: Callable[..., None], plan: KernelPlan, code: Code, worker_at: Reg, block_at: Reg
) -> None:
    worker, block = WORKER.at(worker_at), BLOCK.at(block_at)
    zero = code.constant(0)
    worker["block"] = block_at.as_integer()
    worker["lds_base"] = _wave(worker, block_at, worker["waves"]).address.as_integer()
    spins = code.variable(zero)
    with code.loop():
        if plan.checked:
            _skip_shadow_if_lds_is_defined(worker, block)
        seen = code.variable(zero)  # one bit for each status that a wave is in
        with code.count(zero, worker["waves"]) as number:
            wave = _wave(worker, block_at, number)
            status = wave["status"]
            with code.when(status.test("eq", Status.READY) | status.test("eq", Status.SPINNING)):
                worker["wave"] = worker["private_base"] = wave.address.as_integer()
                (wave["status"],) = code.call("kernel", kernel, worker_at, wave.address)
            seen.set(seen.get() | code.constant(1) << wave["status"])

        def any_wave(status: Status) -> Reg:
            return (seen.get() & 1 << status).nonzero()

        with code.when(
            LAUNCH.at(worker["launch"]).field("cancelled").load(volatile=True).nonzero()
        ):
            code.ret(code.constant(Status.CANCELLED))
        spins.set(spins.get() + any_wave(Status.SPINNING).resized(64))
        with code.when(spins.get().test("uge", SPIN_ROUNDS)):
            code.ret(code.constant(Status.SPINNING))
        with code.when(~any_wave(Status.SPINNING) & ~any_wave(Status.READY)):
            with code.when(~any_wave(Status.AT_BARRIER)):
                with code.when(any_wave(Status.AT_GRID_BARRIER)):
                    _meet(worker, block_at, Status.AT_GRID_BARRIER)
                    code.ret(code.constant(Status.AT_GRID_BARRIER))
                worker["blocks_done"] += 1
                worker["most_cycles"] = code.intrinsic(
                    "umax", worker["most_cycles"], block["cycles"]
                )
                code.ret(code.constant(Status.DONE))
            _meet(worker, block_at, Status.AT_BARRIER)
            block["vote_result"], block["votes"] = block["votes"], 0
            with code.count(zero, worker["waves"]) as number:
                wave = _wave(worker, block_at, number)
                is_held = wave["status"].test("eq", Status.AT_BARRIER)
                wave["status"] = is_held.pick(Status.READY, wave["status"])


def _meet(worker: Record, block_at: Reg, status: Status) -> None:
    """No wave can run, and some wait at a barrier: record it, and count the lanes not there."""
    code = block_at.code
    zero = code.constant(0)
    barrier = code.variable(zero)
    with code.count(zero, worker["waves"]) as number:
        wave = _wave(worker, block_at, worker["waves"] - number - 1)
        barrier.set(wave["status"].test("eq", status).pick(wave["site"], barrier.get()))
    site = worker.address + (barrier.get() * SITE_BYTES + WORKER.size)
    with code.count(zero, worker["waves"]) as number:
        wave = _wave(worker, block_at, number)
        is_waiting = wave["status"].test("ne", Status.DONE)
        is_here = is_waiting & wave["site"].test("eq", barrier.get())
        missing = wave["lanes"] & ~is_here.pick(wave["arrived"], 0)
        with code.when(missing.nonzero(), rarely=True):
            worker["wave"] = wave.address.as_integer()
            other_barrier = (is_waiting & ~is_here).pick(wave["site"] + 1, 0)
            tally(worker, site, Fault.WENT_ELSEWHERE, missing & ~wave["returned"], other_barrier)
            tally(worker, site, Fault.RETURNED, missing & wave["returned"], zero)
    record(worker, barrier.get(), zero)


def _skip_shadow_if_lds_is_defined(worker: Record, block: Record) -> None:
    """Most kernels fill their LDS early on, and from then their accesses need no shadow."""
    code, known = block.address.code, block["lds_known_defined"]
    shadow, size = worker["lds_base"] + worker["own_shadow"], worker["lds_bytes"]
    gap = code.external("memchr", "i64", shadow + known, code.constant(0, "i32"), size - known)
    block["lds_known_defined"] = gap.nonzero().pick(gap - shadow, size)
    worker["lds_shadowed"] = (gap | block["lds_tainted"]).nonzero().pick(-1, 0)
