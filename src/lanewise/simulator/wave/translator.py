"""Translates one function: its blocks in order, each under the mask of the lanes waiting at it."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from lanewise.simulator.ir import types
from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function, Instruction, Value
from lanewise.simulator.wave import (
    accesses,
    arithmetic,
    atomics,
    fp8,
    lanes,
    maths,
    matrix,
    numbers,
    offsets,
    packed,
    permutes,
    services,
    waiting,
)
from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.analysis import Analysis
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave, tally
from lanewise.simulator.wave.definedness import Definedness
from lanewise.simulator.wave.flow import Loop
from lanewise.simulator.wave.frame import Frame
from lanewise.simulator.wave.kernel import (
    STACK_ADDRESS,
    STACK_BYTES,
    BasicBlock,
    KernelPlan,
    function_address,
)
from lanewise.simulator.wave.pointers import address_of
from lanewise.simulator.wave.recording import record
from lanewise.simulator.wave.regions import Interleaved
from lanewise.simulator.wave.state import COUNT, LAUNCH, WAVE, WORKER, Fault, Record
from lanewise.simulator.wave.subscripts import inner_subscripts
from lanewise.simulator.wave.summary import summaries
from lanewise.simulator.wave.values import Values
from lanewise.targets.rounding import round_up

CYCLES_PER_INSTRUCTION = 4
_RETURN_ADDRESS_BYTES = 16
_INTRINSICS = (
    *(services.serve, lanes.across_lanes, permutes.permute, matrix.multiply),
    *(fp8.convert, packed.compute, maths.elementwise),
)


class Translator:
    def __init__(self, wave: Wave, analysis: Analysis, frame: Frame, given: dict[str, Parts]):
        self.wave, self.code, self.plan = wave, wave.code, wave.kernel
        self.analysis, self.flow, self.frame = analysis, analysis.flow, frame
        self.values = Values(wave, analysis, frame, given)
        self.masks_offset = frame.reserve(8 * len(self.flow.order))
        self.heads = {label: self.code.label() for label in self.flow.order}
        self.interleaved: dict[str, Interleaved] = {}
        self.counts_cycles = any(lanes.reads_clock(each) for _, each in self.flow.instructions())
        self.definedness = Definedness(wave, analysis, frame) if self.plan.checked else None
        self.first_block = len(self.plan.blocks)
        # Numbered now, since the functions that this one calls add theirs before it is done.
        self.plan.blocks += [BasicBlock((), None, (), False)] * len(self.flow.order)
        # What such a kernel computes depends on the order in which its blocks run.
        uses_atomics = any("acquires" in each.words for _, each in self.flow.instructions())
        self.plan.needs_one_schedule |= uses_atomics

    # What a kernel and a called function do differently.

    def local_address(self, alloca: Instruction) -> Reg:
        raise NotImplementedError

    def stack_top(self) -> Reg:
        raise NotImplementedError

    def arrive(self, first: Instruction, following: str) -> None:
        """Write what comes before a block that starts with this instruction."""

    def returned(self, parts: Parts) -> None:
        """Write what lanes do that return these values."""

    def take_edge(self, source: str, target: str, lanes: Reg) -> None:
        """Write what these lanes do as they go from one block to another."""

    def repeat(self, loop: Loop) -> None:
        """Write what comes before another turn of the loop."""

    def give_up(self) -> None:
        raise NotImplementedError

    # What they do alike.

    def waiting_at(self, label: str) -> Reg:
        """The place of the mask of the lanes that wait at a block."""
        return self.frame.base + (self.masks_offset + 8 * self.flow.position[label])

    def write_blocks(self) -> None:
        code = self.code
        for label in self.flow.order:
            following = code.label()
            code.place(self.heads[label])
            code.jump_if(self.waiting_at(label).load().test("eq", 0), following)
            self._write_block(label, following)
            code.place(following)
            for loop in self.flow.loops_around(label):
                if loop.last == label:
                    self._write_latch(loop)
        if self.definedness:
            self.definedness.finish()
        blocks = summaries(self.wave, self.analysis, self.first_block)
        self.plan.blocks[self.first_block : self.first_block + len(blocks)] = blocks

    def _write_latch(self, loop: Loop) -> None:
        code = self.code
        with code.when(self.waiting_at(loop.header).load().nonzero()):
            cancelled = LAUNCH.at(self.wave.worker["launch"]).field("cancelled")
            with code.when(cancelled.load(volatile=True).nonzero(), rarely=True):
                self.give_up()
            if loop in self.analysis.polling:
                self.repeat(loop)
            else:
                code.jump(self.heads[loop.header])

    def _write_block(self, label: str, following: str) -> None:
        wave, instructions = self.wave, self.flow.blocks[label].instructions
        wave.basic_block = self.first_block + self.flow.position[label]
        self.values.enter(label)
        wave.mask = self.waiting_at(label).load()
        self.arrive(instructions[0], following)
        self.values.enter(label)
        wave.mask = self.waiting_at(label).load()
        self.waiting_at(label).store(0)
        if self.definedness:
            self.definedness.enter()
        count = self._count()
        count["waves"] += 1
        count["lanes"] += self.code.lane_count(wave.mask)
        step = wave.new_site(
            "step", next((it for it in instructions if it.location), instructions[0])
        )
        with self.code.when(wave.worker["records_steps"].nonzero(), rarely=True):
            record(wave.worker, self.code.constant(step), wave.mask)
        if self.counts_cycles:
            wave.block["cycles"] += CYCLES_PER_INSTRUCTION * len(instructions)
        for instruction in instructions[:-1]:
            result = self._instruction(instruction)
            if instruction.name:
                self.values.define(instruction, result)
            if services.ends_lanes(instruction):
                break
        if self.definedness:
            self.definedness.leave(instructions[-1])
        if not any(map(services.ends_lanes, instructions)):
            self._terminator(label, instructions[-1])

    def _count(self) -> Record:
        return COUNT.at(self.wave.worker["counts"] + COUNT.size * self.wave.basic_block)

    def _use(self, at: Instruction, how: str, *values: Value) -> None:
        if self.definedness:
            self.definedness.use(at, how, *values)

    def operands(self, instruction: Instruction) -> list[Parts]:
        return [self.values.get(operand, instruction) for operand in instruction.operands]

    def _instruction(self, at: Instruction) -> Parts:
        wave = self.wave
        result: Parts
        match at.opcode:
            case "alloca":
                return [self.local_address(at)]
            case "fence":
                self._fence(at)
                return []
            case "load" | "store" | "atomicrmw" | "cmpxchg":
                return self._where_wanted(at)
            case "phi":
                operands, result = [], self.values.slot(at).get()
            case "call":
                result = self._call(at, operands := self.operands(at))
            case _:
                result = arithmetic.compute(wave, at, operands := self.operands(at))
        if self.definedness:
            self.definedness.computed(at, operands)
        if self.plan.checked and at.name in self.analysis.cut_ballots:
            wave.count_fault("ballot", at, wave.first_active(operands[0][0]) & -1 << 32)
        return result

    def _fence(self, at: Instruction) -> None:
        """Only a fence that releases matters to observers, and not the one inside a barrier."""
        is_in_barrier = at.words == ("release",) and at.scope.startswith("workgroup")
        if at.words != ("acquire",) and not is_in_barrier:
            site = self.wave.new_site("fence", at)
            record(self.wave.worker, self.code.constant(site), self.wave.mask)

    def _where_wanted(self, at: Instruction) -> Parts:
        """Make an access with the lanes that its condition and its subscripts let through."""
        wave, everyone, is_wanted = self.wave, self.wave.mask, None
        if at.condition:
            self._use(at, "is part of a mask", at.condition)
            (is_wanted,) = self.values.get(at.condition, at)
            wave.mask &= self.code.to_mask(is_wanted)
        if at.opcode in ("load", "store"):
            wave.mask = self._within_subscripts(at)
            result = self._access(at)
        else:
            result = self._atomic(at)
        wave.mask = everyone
        return [it if it.lanes or not is_wanted else is_wanted.pick(it, 0) for it in result]

    def _atomic(self, at: Instruction) -> Parts:
        self._use(at, "is part of an address", at.operands[0])
        self._use(at, "is given to an atomic", *at.operands[1:])
        site = len(self.plan.sites)
        loaded = atomics.atomic(self.wave, at, self.operands(at))
        if self.definedness and ("xchg" not in at.words or "acquires" in at.words):
            self.definedness.used_in_place(at, loaded.undefined[0], site)
        return loaded.parts

    def _within_subscripts(self, at: Instruction) -> Reg:
        """The lanes that may go on to make the access."""
        wave, code, lanes = self.wave, self.code, self.wave.mask
        label = self.flow.order[wave.basic_block - self.first_block]
        is_as_written = self.plan.checked and not self.plan.is_triton
        for subscript in (
            inner_subscripts(wave.module, self.flow, label, at) if is_as_written else ()
        ):
            (index,) = self.values.get(subscript.index, at)
            narrow = wave.indexed.get(index, Address(index)).index or index
            strays = code.to_mask(narrow.test("uge", subscript.length)) & lanes
            site = wave.site_address(
                wave.new_site("subscript", at, subscript.length, note=at.opcode)
            )
            with code.when(strays.nonzero(), rarely=True):
                first = index.at_lane(code.first_lane(strays)).resized(64, signed=True)
                tally(wave.worker, site, Fault.REFUSED, strays, first)
            lanes &= ~strays
        return lanes

    def _access(self, at: Instruction) -> Parts:
        pointer = address_of(at)
        (whole,) = self.values.get(pointer, at)
        owner = self.analysis.owner.get(pointer.name) if pointer.kind == "local" else None
        local = self.interleaved.get(owner or "")
        may_be_private = owner or pointer.name in self.analysis.uniformity.varying
        address = self.wave.indexed.get(whole, Address(whole))
        if may_be_private and not local and (owner or address.is_uniform):
            address = Address(whole.spread(self.code.lanes))
        self._use(at, "is part of an address", pointer)
        first_site, tracker = len(self.plan.sites), self.definedness
        if at.opcode == "load":
            loaded = accesses.load(self.wave, at, address, local)
            if tracker:
                tracker.loaded(at, loaded.undefined, range(first_site, len(self.plan.sites)))
            return loaded.parts
        undefined = tracker.of(at.operands[0]) if tracker else []
        value = accesses.Loaded([*self.values.get(at.operands[0], at)], [*undefined])
        escaped = accesses.store(self.wave, at, address, value, local)
        if tracker and not owner:
            tracker.stored(at, escaped)
        return []

    def _call(self, at: Instruction, operands: Sequence[Parts]) -> Parts:
        wave, functions = self.wave, self.wave.module.functions
        if at.callee == "printf":
            self._use(at, "is printed", *at.operands)
        if at.callee == "llvm.nvvm.bar.warp.sync":
            self._fence(Instruction("fence", scope="wavefront", location=at.location))
        if at.assembly and not services.ends_lanes(at):
            return services.assemble(wave, at, operands)
        if at.callee == offsets.CHECK:
            self._check_offset(at, operands[0][0], operands[1][0])
            return []
        if waiting.pauses(at):
            return [wave.block["vote_result"].resized(32)]
        if at.callee.startswith(("llvm.memcpy.", "llvm.memmove.", "llvm.memset.")):
            accesses.copy(wave, at, *(parts[0] for parts in operands[:3]))
            return []
        if at.callee in functions:
            return self._call_each(at, operands, [(functions[at.callee], wave.mask)])
        if not at.callee and not at.assembly:
            return self._call_through_pointer(at, operands)
        for family in _INTRINSICS:
            if (result := family(wave, at, operands)) is not None:
                return result
        if at.callee.startswith(("llvm.", "__")):
            raise wave.unsupported(f"the intrinsic {at.callee}", at)
        raise wave.undefined(at.callee, at)

    def _check_offset(self, at: Instruction, offset: Reg, meant: Reg) -> None:
        wave, code = self.wave, self.code
        wrong = code.to_mask(meant.test("ne", offset.resized(64, signed=True))) & wave.mask
        if at.condition:
            wrong &= code.to_mask(self.values.get(at.condition, at)[0])
        site = wave.site_address(wave.new_site("offset", at))
        with code.when(wrong.nonzero(), rarely=True):
            tally(wave.worker, site, Fault.REFUSED, wrong, meant.at_lane(code.first_lane(wrong)))

    def _call_through_pointer(self, at: Instruction, operands: Sequence[Parts]) -> Parts:
        wave, module = self.wave, self.wave.module

        def shape(*kinds: types.Type) -> list[str]:
            return [numbers.holder(leaf) for kind in kinds for _, leaf in types.leaves(kind)]

        wanted = shape(at.type), shape(*(operand.type for operand in at.operands[:-1]))
        groups, lost = [], wave.mask
        for function in (module.functions[name] for name in module.address_taken):
            if (shape(function.result), shape(*(it.type for it in function.arguments))) == wanted:
                is_it = operands[-1][0].test("eq", function_address(function.name))
                groups.append((function, self.code.to_mask(is_it) & wave.mask))
                lost &= ~groups[-1][1]
        wave.count_fault("call", at, lost)
        return self._call_each(at, operands[:-1], groups)

    def _call_each(
        self, at: Instruction, operands: Sequence[Parts], groups: Sequence[tuple[Function, Reg]]
    ) -> Parts:
        wave, code = self.wave, self.code
        self.plan.has_stack = True
        parts = [part.spread(code.lanes) for parts in operands for part in parts]
        result = self.frame.slot(at.type, varies=True)
        result.set([code.from_bits(0, element) for element in result.elements])
        for function, mask in groups:
            write = functools.partial(_write_callee, wave.module, function, self.plan)
            context = (wave.worker.address, wave.record.address, mask, self.stack_top())
            with code.when(mask.nonzero()):
                result.set(code.call(f"call.{function.name}", write, *context, *parts), mask)
        return result.get()

    def _terminator(self, label: str, at: Instruction) -> None:
        wave, code = self.wave, self.code
        if at.opcode == "ret":
            self.returned([part for parts in self.operands(at) for part in parts])
            return
        if at.opcode == "unreachable":
            wave.count_fault("unreachable", at, wave.mask)
            return
        # Every phi's value is read before any is written, since one may feed another.
        edges = self._edges(at)
        moves = {
            to: [self._incoming(it, label) for it in self.flow.blocks[to].phis] for to in edges
        }
        if label in self.analysis.uniformity.splits or self.analysis.lanes_run_apart:
            kept_together = (mask.test("eq", wave.mask) for mask in edges.values())
            self._count()["splits"] += (~functools.reduce(Reg.__or__, kept_together)).resized(64)
        for target, mask in edges.items():
            self.take_edge(label, target, mask)
            is_shared = self.analysis.lanes_run_apart or target in self.analysis.uniformity.joins
            self.waiting_at(target).store(self.waiting_at(target).load() | mask)
            if moves[target]:
                with code.when(mask.nonzero()):
                    for phi, parts, undefined in moves[target]:
                        self.values.slot(phi).set(parts, mask if is_shared else None)
                        if self.definedness:
                            self.definedness.move(phi, undefined, mask)

    def _incoming(self, phi: Instruction, source: str) -> tuple[Instruction, Parts, Parts]:
        value = phi.operands[phi.labels.index(source)]
        undefined = self.definedness.incoming(phi, value) if self.definedness else []
        return phi, self.values.get(value, phi), undefined

    def _edges(self, at: Instruction) -> dict[str, Reg]:
        """The lanes that go to each target."""
        mask, operands = self.wave.mask, [parts[0] for parts in self.operands(at)]
        if at.opcode == "switch":
            otherwise, *targets = at.labels
            conditions = [operands[0].test("eq", case) for case in operands[1:]]
        else:
            *targets, otherwise = at.labels
            conditions = operands
        edges: dict[str, Reg] = {}
        for target, condition in [*zip(targets, conditions, strict=True), (otherwise, None)]:
            taken = self.code.to_mask(condition) & mask if condition else mask
            edges[target] = edges[target] | taken if target in edges else taken
            mask ^= taken
        return edges


class _Callee(Translator):
    """A function that could not be inlined. It runs to its end, on the host's stack."""

    def __init__(self, wave: Wave, analysis: Analysis, frame: Frame, stack: Reg, parts: Parts):
        given: dict[str, Parts] = {}
        remaining = iter(parts)
        for argument in analysis.function.arguments:
            given[argument.name] = [next(remaining) for _ in types.leaves(argument.type)]
        super().__init__(wave, analysis, frame, given)
        self.stack = stack
        self.offsets, self.own_bytes = {}, _RETURN_ADDRESS_BYTES
        for alloca in analysis.allocas:
            self.offsets[alloca.name] = self.own_bytes
            self.own_bytes += round_up(held_type(wave, alloca).size, 16)
        self.result = frame.slot(analysis.function.result, varies=True)

    def write(self) -> None:
        wave, code, entry = self.wave, self.code, self.flow.order[0]
        self.result.set([code.from_bits(0, element) for element in self.result.elements])
        with code.when(self.stack_top().test("ugt", STACK_BYTES), rarely=True):
            located = (each for _, each in self.flow.instructions() if each.location)
            wave.count_fault("stack", next(located, Instruction("ret")), wave.mask)
            LAUNCH.at(wave.worker["launch"])["cancelled"] = 1
        with code.when(LAUNCH.at(wave.worker["launch"])["cancelled"].nonzero(), rarely=True):
            self.give_up()
        code.fill(self.waiting_at(entry), 0, 8 * len(self.flow.order))
        self.waiting_at(entry).store(wave.mask)
        self.write_blocks()
        self.give_up()

    def local_address(self, alloca: Instruction) -> Reg:
        return self.stack + (STACK_ADDRESS + self.offsets[alloca.name])

    def stack_top(self) -> Reg:
        return self.stack + self.own_bytes

    def arrive(self, first: Instruction, following: str) -> None:
        if waiting.is_barrier(first):
            what = "a barrier in a function that is recursive or called through a pointer"
            raise self.wave.unsupported(what, first)

    def returned(self, parts: Parts) -> None:
        self.result.set(parts, self.wave.mask)

    def give_up(self) -> None:
        self.code.ret(*self.result.get())


def _write_callee(
    module: Module, function: Function, plan: KernelPlan, code: Code, *parameters: Reg
) -> None:
    worker, wave, mask, stack, *parts = parameters
    code.results = [(numbers.holder(it), code.lanes) for _, it in types.leaves(function.result)]
    context = Wave(code, module, plan, WORKER.at(worker), WAVE.at(wave), mask)
    frame = Frame(Reg(code, "%frame", "ptr"), 0)
    _Callee(context, Analysis(module, function, plan), frame, stack, parts).write()
    code.reserve(frame.size_bytes, frame.base.text)


def held_type(wave: Wave, alloca: Instruction) -> types.Type:
    if not alloca.operands:
        return alloca.subject
    if (count := alloca.operands[0].constant) is None:
        raise wave.unsupported("a local array whose size is computed", alloca)
    return types.Array(count, alloca.subject)
