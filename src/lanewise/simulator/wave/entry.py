"""A kernel's own function, which returns to the scheduler whenever its wave has to wait."""

from __future__ import annotations

from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function, Instruction
from lanewise.simulator.wave import lanes, waiting
from lanewise.simulator.wave.analysis import Analysis
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.flow import Loop
from lanewise.simulator.wave.frame import Frame
from lanewise.simulator.wave.kernel import KernelPlan
from lanewise.simulator.wave.regions import Interleaved
from lanewise.simulator.wave.state import WAVE, WORKER, Status
from lanewise.simulator.wave.translator import Translator, held_type
from lanewise.targets.rounding import round_up

# A wave lets others run after this many turns of a polling loop that no lane has left.
IDLE_TURNS = 4


def write_kernel(
    module: Module, function: Function, plan: KernelPlan, code: Code, worker: Reg, wave: Reg
) -> None:
    analysis = Analysis(module, function, plan)
    plan.polls = bool(analysis.polling)
    plan.needs_one_schedule |= plan.polls
    frame = Frame(wave, lanes.coordinates_offset(3, code.lanes))
    context = Wave(code, module, plan, WORKER.at(worker), WAVE.at(wave), code.constant(0))
    context.copies = analysis.copies
    _Kernel(context, analysis, frame).write()
    plan.wave_bytes = frame.size_bytes
    if not plan.has_stack:
        plan.read_arguments = analysis.arguments_behind("load")
        plan.written_arguments = analysis.arguments_behind("store")


class _Kernel(Translator):
    def __init__(self, wave: Wave, analysis: Analysis, frame: Frame):
        self.locals = {}
        first_local = frame.size_bytes
        names = wave.module.debug.local_names(analysis.function)
        for alloca in analysis.allocas:
            kind = held_type(wave, alloca)
            offset = frame.reserve(round_up(kind.size, 8) * wave.code.lanes)
            name = names.get(alloca.name, alloca.name.partition(".")[0])
            self.locals[alloca.name] = wave.kernel.add_private(name, kind, offset)
        self.local_bytes = range(first_local, frame.size_bytes)
        super().__init__(wave, analysis, frame, {})
        for alloca in analysis.allocas:
            if unit_bytes := analysis.interleaving(alloca):
                self.interleaved[alloca.name] = Interleaved(self.locals[alloca.name], unit_bytes)
        self.quiet_exits = waiting.quiet_exits(self.flow, analysis.uniformity.splits)
        self.resumes = {1: self.heads[self.flow.order[0]]}

    def write(self) -> None:
        code, record = self.code, self.wave.record
        dispatch = code.label()
        code.jump_if(record["resume"].nonzero(), dispatch)
        arrays = self.frame.base + self.local_bytes.start
        code.fill(arrays, 0, len(self.local_bytes))
        if self.plan.checked:
            code.fill(arrays + self.wave.worker["own_shadow"], 0, len(self.local_bytes))
        record["returned"] = 0
        self.waiting_at(self.flow.order[0]).store(record["lanes"])
        self.write_blocks()
        if self.analysis.lanes_take_turns:
            with code.when(record["stalled"].nonzero()):
                record["stalled"], record["resume"] = 0, 1
                code.ret(code.constant(Status.SPINNING))
        code.ret(code.constant(Status.DONE))
        code.place(dispatch)
        code.switch(record["resume"], self.resumes)

    def local_address(self, alloca: Instruction) -> Reg:
        return self.code.constant(self.locals[alloca.name].address)

    def stack_top(self) -> Reg:
        return self.code.constant(0)

    def give_up(self) -> None:
        self.code.ret(self.code.constant(Status.CANCELLED))

    def arrive(self, first: Instruction, following: str) -> None:
        wave, code = self.wave, self.code
        is_barrier = waiting.is_barrier(first)
        if self.analysis.lanes_take_turns and (is_barrier or waiting.waits_for_members(first)):
            missing = wave.record["stalled"] & ~wave.mask
            if not is_barrier:
                missing &= wave.first_active(self.operands(first)[0][0]).resized(64)
            code.jump_if(missing.nonzero(), following)
        if first.callee == waiting.COUNTING_BARRIER:
            votes = code.to_mask(self.operands(first)[0][0].nonzero()) & wave.mask
            wave.block["votes"] += code.lane_count(votes)
        if first.callee == waiting.YIELD:
            self._pause(Status.READY)
        if is_barrier:
            is_grid = first.callee == waiting.GRID_BARRIER
            self.plan.needs_one_schedule |= is_grid
            wave.record["site"] = wave.new_site("grid barrier" if is_grid else "barrier", first)
            wave.record["arrived"] = wave.mask
            self._pause(Status.AT_GRID_BARRIER if is_grid else Status.AT_BARRIER)

    def take_edge(self, source: str, target: str, lanes: Reg) -> None:
        if (source, target) in self.quiet_exits:
            self.wave.record["returned"] |= lanes

    def repeat(self, loop: Loop) -> None:
        wave, code = self.wave, self.code
        last_lanes, turns = (self.frame.base + self.frame.reserve(8) for _ in range(2))
        looping = self.waiting_at(loop.header).load()
        turns.store(looping.test("eq", last_lanes.load()).pick(turns.load() + 1, 0))
        last_lanes.store(looping)
        code.jump_if(turns.load().test("ult", IDLE_TURNS), self.heads[loop.header])
        turns.store(0)
        wave.record["site"] = wave.new_site("spin", self.flow.blocks[loop.header].instructions[-1])
        if self.analysis.lanes_take_turns:
            wave.record["stalled"] |= looping  # and the wave goes on with its other lanes
        else:
            self._pause(Status.SPINNING)
            code.jump(self.heads[loop.header])

    def _pause(self, status: Status) -> None:
        number, label = len(self.resumes) + 1, self.code.label()
        self.resumes[number] = label
        self.wave.record["resume"] = number
        self.code.ret(self.code.constant(status))
        self.code.place(label)
