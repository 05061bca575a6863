"""Follows undefined values through a checked build, and counts the places that use them.

Each scalar of a value has a mask of the lanes in which it is undefined. Computing with such a value
is no fault, since the result may be thrown away. Steering by it, addressing with it, printing it or
leaving it in global memory is.
"""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lanewise.simulator.ir.syntax import Instruction, Value
from lanewise.simulator.ir.types import Type, leaves
from lanewise.simulator.wave import arithmetic, lanes, matrix, numbers, permutes
from lanewise.simulator.wave.analysis import Analysis
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Reg, bits_of
from lanewise.simulator.wave.context import Wave, tally
from lanewise.simulator.wave.flow import Flow
from lanewise.simulator.wave.frame import Frame
from lanewise.simulator.wave.kernel import Origins
from lanewise.simulator.wave.pointers import base_of
from lanewise.simulator.wave.state import Fault

Masks = Sequence[Reg]


class Definedness:
    def __init__(self, wave: Wave, analysis: Analysis, frame: Frame):
        self._wave, self._flow, self._frame = wave, analysis.flow, frame
        self._varying = analysis.uniformity.varying
        self._clean = wave.code.constant(0)
        self._choosers = _choosing_branches(self._flow)
        self._origins: list[Instruction] = []
        self._sources = self._trace_origins()
        self._sites: defaultdict[Instruction, list[int]] = defaultdict(list)
        self._uses: dict[int, int] = {}
        self._at_hand: dict[str, Masks] = {}
        self._struct_stores: dict[object, tuple[Instruction, Reg, int]] = {}
        chosen_by = {branch.operands[0].name for branch in self._choosers.values()}
        self._slots = {
            name: frame.reserve(8 * len(leaves(each.type)))
            for name, each in self._flow.definitions.items()
            if self._sources[name]
            and (name in analysis.kept or name in chosen_by or each.opcode == "phi")
        }

    def enter(self) -> None:
        self._at_hand = {}

    def of(self, value: Value) -> Masks:
        count = len(leaves(value.type))
        if value.kind == "members":
            return [mask for member in value.members for mask in self.of(member)]
        if self._is_unset(value):
            return [self._wave.code.constant(-1)] * count
        if value.kind != "local" or not self._sources[value.name]:
            return [self._clean] * count
        if value.name not in self._at_hand:
            self._at_hand[value.name] = [place.load() for place in self._places(value.name, count)]
        return self._at_hand[value.name]

    def loaded(self, at: Instruction, masks: Masks, sites: Iterable[int]) -> None:
        self._sites[at] += sites
        self._define(at, masks)

    def stored(self, at: Instruction, escaped: Reg) -> None:
        """A struct comes as several stores, and its padding is no fault: all must be undefined."""
        key: object = at.location, base_of(self._flow.definitions, at.operands[1])
        if self._wave.kernel.is_triton or self._is_computed(at.operands[0], set()):  # no padding
            key = at
        _, before, sources = self._struct_stores.get(key, (at, escaped, 0))
        self._struct_stores[key] = at, before & escaped, sources | self._sources_of(at.operands[0])

    def computed(self, at: Instruction, operands: Sequence[Parts]) -> None:
        if at.name and self._sources[at.name]:
            self._define(at, self._result(at, operands))

    def use(self, at: Instruction, how: str, *values: Value) -> None:
        """`how` completes "the value ...": "decides a branch"."""
        if sources := functools.reduce(int.__or__, map(self._sources_of, values), 0):
            undefined = self._either(mask for value in values for mask in self.of(value))
            self._count_use(at, how, undefined & self._wave.mask, sources)

    def used_in_place(self, at: Instruction, undefined: Reg, site: int) -> None:
        """An atomic reads memory and uses what it finds."""
        self._sites[at].append(site)
        self._count_use(at, "is updated atomically", undefined, self._new_origin(at))

    def leave(self, terminator: Instruction) -> None:
        for at, escaped, sources in self._struct_stores.values():
            if sources:
                self._count_use(at, "is stored in global memory", escaped, sources)
        self._struct_stores = {}
        # Our own headers branch where a chip has one instruction, as for min or a conversion.
        is_ours = self._wave.module.debug.is_in_library(terminator.location)
        # In Triton, a branch that parts lanes is a mask's or a maths function's.
        is_ours |= self._wave.kernel.is_triton and not self._varying.isdisjoint(terminator.locals())
        if terminator.labels and not is_ours and terminator not in self._choosers.values():
            self.use(terminator, "decides a branch", *terminator.operands[:1])

    def incoming(self, phi: Instruction, value: Value) -> Masks:
        chooser = self._choosers.get(self._flow.home[phi.name])
        undecided = self.of(chooser.operands[0]) if chooser else []
        return [self._either([mask, *undecided]) for mask in self.of(value)]

    def move(self, phi: Instruction, masks: Masks, only: Reg) -> None:
        if phi.name in self._slots:
            for place, mask in zip(self._places(phi.name, len(masks)), masks, strict=True):
                place.store((mask & only) | (place.load() & ~only))

    def finish(self) -> None:
        """Tell the plan where each use's value may have come from."""
        for use, sources in self._uses.items():
            found = [it for number, it in enumerate(self._origins) if sources >> number & 1]
            sites = tuple(site for origin in found for site in self._sites[origin])
            unset = [it for it in found if any(map(self._is_unset, it.operands))]
            names = (it.name.partition(".")[0] if it.opcode == "phi" else "" for it in unset)
            self._wave.kernel.origins[use] = Origins(sites, tuple(names))

    def _count_use(self, at: Instruction, how: str, undefined: Reg, sources: int) -> None:
        wave = self._wave
        site = wave.new_site("use", at, note=how)
        self._uses[site] = sources
        with wave.code.when(undefined.nonzero(), rarely=True):
            tally(wave.worker, wave.site_address(site), Fault.UNDEFINED_USE, undefined, self._clean)

    def _places(self, name: str, count: int) -> list[Reg]:
        return [self._frame.base + (self._slots[name] + 8 * at) for at in range(count)]

    def _define(self, at: Instruction, masks: Masks) -> None:
        self._at_hand[at.name] = masks
        if at.opcode != "phi":
            self.move(at, masks, self._wave.mask)

    def _either(self, masks: Iterable[Reg]) -> Reg:
        suspect = [mask for mask in masks if mask is not self._clean]
        return functools.reduce(Reg.__or__, suspect) if suspect else self._clean

    def _result(self, at: Instruction, operands: Sequence[Parts]) -> Masks:
        code, count = self._wave.code, len(leaves(at.type))
        if at.opcode == "phi":
            return self.of(Value(at.type, "local", at.name))
        masks = [self.of(operand) for operand in at.operands]

        def choose(condition: Reg, yes: Reg, no: Reg) -> Reg:
            chosen = code.to_mask(condition)
            return (yes & chosen) | (no & ~chosen)

        if at.opcode in arithmetic.REARRANGING:
            is_index = at.opcode in ("extractelement", "insertelement")
            return arithmetic.rearranged(
                at, [*masks[:-1], operands[-1]] if is_index else masks, choose
            )
        if at.opcode == "bitcast":
            return numbers.regrouped_masks(masks[0], _widths(at.operands[0].type), _widths(at.type))
        if at.opcode == "select":
            rows = arithmetic.elementwise_rows([operands[0], *masks])
            return [self._either([own, choose(it, yes, no)]) for it, own, yes, no in rows]
        if matrix.is_matrix(at):
            return matrix.undefined_results(self._wave, at, masks)
        if permutes.is_permute(at):
            return permutes.undefined_results(self._wave, at, masks)
        if crossing := lanes.crossing(self._wave, at, operands):
            return [self._crossed(at, mask, crossing[1]) for mask in masks[crossing[0]]]
        rows = arithmetic.elementwise_rows(masks)
        if self._inserts_bits(at) and not self._wave.kernel.is_triton:
            return [left & right for left, right in rows]
        results = [self._either(row) for row in rows]
        return results if len(results) == count else [self._either(results)] * count

    def _crossed(self, at: Instruction, undefined: Reg, sources: Reg) -> Reg:
        """What comes from an idle lane is undefined too, unless Triton asked for it."""
        wave, code = self._wave, self._wave.code
        idle = self._clean if wave.kernel.is_triton else ~wave.mask
        site = wave.new_site("shuffle", at)
        self._sites[at].append(site)
        result = code.variable(self._clean)
        with code.when(((undefined | idle) & code.all_lanes).nonzero(), rarely=True):
            picks = (sources & code.lanes - 1).resized(64)

            def reading(mask: Reg) -> Reg:
                return code.to_mask(((mask >> picks) & 1).nonzero()) & wave.mask

            result.set(reading(undefined | idle))
            from_idle = reading(idle)
            with code.when(from_idle.nonzero()):
                source = picks.at_lane(code.first_lane(from_idle))
                tally(wave.worker, wave.site_address(site), Fault.UNDEFINED_READ, from_idle, source)
        return result.get()

    def _is_computed(self, value: Value, seen: set[str]) -> bool:
        made = self._flow.definitions.get(value.name)
        if made is None or made.name in seen:
            return False
        seen.add(made.name)
        if made.opcode == "phi":
            return any(self._is_computed(it, seen) for it in made.operands)
        return made.opcode in ("add", "sub", "mul", "fadd", "fsub", "fmul", "fdiv", "call")

    def _inserts_bits(self, at: Instruction) -> bool:
        """`(word & constant) | field` sets part of a word, and leaves it at least part defined."""
        operands = (self._flow.definitions.get(name) for name in at.locals())
        return at.opcode == "or" and any(
            it and it.opcode == "and" and it.operands[1].kind != "local" for it in operands
        )

    def _is_unset(self, value: Value) -> bool:
        """Triton has no unset variables: what is unset in its code is the compiler's business."""
        if self._wave.kernel.is_triton:
            return False
        return value.kind == "undefined" or any(map(self._is_unset, value.members))

    def _new_origin(self, at: Instruction) -> int:
        self._origins.append(at)
        return 1 << len(self._origins) - 1

    def _sources_of(self, value: Value) -> int:
        if self._is_unset(value):
            return self._new_origin(Instruction("freeze", operands=[value]))
        return self._sources[value.name] if value.kind == "local" else 0

    def _trace_origins(self) -> defaultdict[str, int]:
        """For each value, one bit for each instruction that may make it undefined."""
        sources: defaultdict[str, int] = defaultdict(int)
        inputs = {}
        for name, each in self._flow.definitions.items():
            is_read = each.opcode == "load" or lanes.is_crossing(each)
            if is_read or any(map(self._is_unset, each.operands)):
                sources[name] = self._new_origin(each)
            if each.opcode != "load" and not self._is_opaque(each):
                chooser = each.opcode == "phi" and self._choosers.get(self._flow.home[name])
                inputs[name] = [*each.locals(), *(chooser.locals() if chooser else ())]
            elif not is_read:
                sources[name] = 0
        has_grown = True
        while has_grown:
            has_grown = False
            for name, names in inputs.items():
                merged = functools.reduce(int.__or__, (sources[it] for it in names), sources[name])
                has_grown |= merged != sources[name]
                sources[name] = merged
        return sources

    def _is_opaque(self, at: Instruction) -> bool:
        """Its result is taken to be defined, since it does not follow each lane's own operands."""
        if at.opcode != "call":
            return at.opcode in ("atomicrmw", "cmpxchg", "alloca")
        is_elementwise = at.callee.startswith(("llvm.", "__ocml_")) and lanes.varies(at) is None
        return not lanes.is_crossing(at) and not is_elementwise


def _widths(kind: Type) -> list[int]:
    return [bits_of(numbers.holder(leaf)) for _, leaf in leaves(kind)]


def _choosing_branches(flow: Flow) -> dict[str, Instruction]:
    """The branches that only choose between values, as `a > b ? a : b` does, by where they end."""

    def end_of(label: str) -> str:
        *body, last = flow.blocks[label].instructions
        has_effects = any(
            it.opcode in ("store", "atomicrmw", "cmpxchg") or not it.name for it in body
        )
        is_arm = len(flow.predecessors[label]) == len(last.labels) == 1 and not has_effects
        return last.labels[0] if is_arm else label

    branches = (flow.blocks[label].instructions[-1] for label in flow.order)
    return {
        end_of(it.labels[0]): it
        for it in branches
        if it.opcode == "br" and len(it.labels) == 2 and len(set(map(end_of, it.labels))) == 1
        if len(flow.predecessors[end_of(it.labels[0])]) == 2
    }
