"""Everything that the translator needs to know of a function before it writes any of it."""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from lanewise.simulator.ir.module import Module
from lanewise.simulator.ir.syntax import Function, Instruction
from lanewise.simulator.ir.types import scalar_of
from lanewise.simulator.wave import (
    lanes,
    matrix,
    offsets,
    permutes,
    replicas,
    rewrite,
    services,
    waiting,
)
from lanewise.simulator.wave.accesses import pieces, stored_bytes
from lanewise.simulator.wave.flow import Flow
from lanewise.simulator.wave.kernel import Copies, KernelPlan
from lanewise.simulator.wave.merging import merge_accesses
from lanewise.simulator.wave.pointers import Reach, address_of, is_in_lds, reaches, roots_of
from lanewise.simulator.wave.uniformity import Uniformity

MAX_REMADE_DEPTH = 40


class Analysis:
    """`lanes_run_apart` says that lanes may be in different turns of a loop at once.

    NVIDIA's can when some of them wait on the others, and any can in a loop with several entries.
    Then no value that outlives its basic block is taken to be uniform.
    """

    def __init__(self, module: Module, function: Function, plan: KernelPlan):
        self.function = function
        self._module = module
        vendor, fresh = plan.target.vendor, (f". {number}" for number in itertools.count())
        blocks = rewrite.simplified(module.blocks(function), function.arguments, fresh)
        if not plan.checked and not plan.is_triton:  # which has chosen its own widths
            merge_accesses(blocks, vendor, fresh)
        self.copies: dict[Instruction, Copies] = {}
        if plan.is_triton and function.is_kernel:
            if plan.checked:
                offsets.add_checks(blocks, fresh)
            self.copies = replicas.copies(
                flow := Flow(blocks), plan.target.wave_size, plan.max_threads
            )
            replicas.keep_waves_together(flow, self.copies, plan.target.wave_size)
        self.flow = Flow(blocks := rewrite.split(blocks, waiting.pauses))
        self.polling = waiting.polling_loops(self.flow) if function.is_kernel else set()
        self.lanes_take_turns = vendor == "nvidia" and bool(self.polling)
        if self.lanes_take_turns:
            self.flow = Flow(rewrite.split(blocks, waiting.waits_for_members))
            self.polling = waiting.polling_loops(self.flow)
        self.lanes_run_apart = self.lanes_take_turns or not self.flow.is_reducible

        waiting.mark_synchronising(self.flow, self.polling)

        instructions = [each for _, each in self.flow.instructions()]
        self.allocas = [each for each in instructions if each.opcode == "alloca"]
        names = [alloca.name for alloca in self.allocas]
        self._reaches = dict(zip(names, reaches(instructions, names), strict=True))
        # The alloca that each pointer leads into, for those whose every use is in sight.
        self.owner = {
            pointer: name
            for name, reach in self._reaches.items()
            for pointer in (() if reach.escapes else reach.pointers)
        }
        home = self.flow.home
        self.kept = {name for name, at, _ in self.flow.uses() if home.get(name, at) != at}
        varying = [] if function.is_kernel else [argument.name for argument in function.arguments]
        if self.lanes_run_apart:
            varying += [*self.kept, *(each.name for each in instructions if each.opcode == "phi")]
        self.uniformity = Uniformity(self.flow, varying, self._always_varies)
        self.outlives_loop = {
            name for name, at, _ in self.flow.uses() if self.uniformity.outlives_loop(name, at)
        }

    @functools.cached_property
    def remade(self) -> set[str]:
        """The values that are made again in each block that needs them, since keeping costs more.

        Those are vectors that are only put together from others, and addresses.
        """
        depths: dict[str, int] = {}
        for name, each in () if self.lanes_run_apart else self.flow.definitions.items():
            is_fixed = each.opcode.endswith("element") and each.operands[-1].kind != "local"
            is_index = each.opcode in ("sext", "zext") and each.type.size == 8
            is_cheap = is_fixed or is_index or each.opcode in ("shufflevector", "getelementptr")
            depth = 1 + max((depths.get(it, 0) for it in each.locals()), default=0)
            varying_steps = sum(it in self.uniformity.varying for it in each.locals())
            is_sum = each.opcode == "getelementptr" and varying_steps > 1 and each.type.size == 8
            if (
                is_cheap
                and not is_sum
                and depth <= MAX_REMADE_DEPTH
                and name not in self.outlives_loop
            ):
                depths[name] = depth
        return set(depths)

    @functools.cached_property
    def stored(self) -> set[str]:
        """The values that the frame must hold."""
        needed = set(self.kept)
        for name, each in reversed(self.flow.definitions.items()):
            if name in needed and name in self.remade:
                needed.update(each.locals())
        return needed - self.remade

    @functools.cached_property
    def cut_ballots(self) -> set[str]:
        """The 32-bit values that are all that is kept of a 64-lane ballot."""
        users: defaultdict[str, list[Instruction]] = defaultdict(list)
        for name, _, user in self.flow.uses():
            users[name].append(user)

        def cuts(name: str) -> Iterator[Instruction | None]:
            for user in users[name]:
                is_cut = user.opcode == "trunc" and user.type.size == 4
                yield from cuts(user.name) if user.opcode == "and" else [user if is_cut else None]

        ballots = (it for it in self.flow.definitions.values() if "amdgcn.ballot.i64" in it.callee)
        ends = [list(cuts(it.name)) for it in ballots]
        return {cut.name for found in ends if all(found) for cut in found if cut}

    def arguments_behind(self, opcode: str) -> frozenset[int] | None:
        """Those that lead to all the allocations it may "load" or "store"; None if others may."""
        pointers = []
        for _, each in self.flow.instructions():
            if each.opcode in (opcode, "atomicrmw", "cmpxchg") and not is_in_lds(each):
                pointers.append(address_of(each))
            elif each.callee.startswith("llvm.mem"):
                pointers += [it for it in each.operands if scalar_of(it.type).is_pointer]
        numbers = {argument.name: at for at, argument in enumerate(self.function.arguments)}
        roots = {
            it.name
            for it in roots_of(self.flow.definitions, pointers)
            if it.kind not in ("global", "undefined")
        }
        roots -= {alloca.name for alloca in self.allocas}
        roots -= {name for name, it in self.flow.definitions.items() if lanes.is_own_pointer(it)}
        return frozenset(numbers[name] for name in roots) if roots <= {*numbers} else None

    def interleaving(self, alloca: Instruction) -> int | None:
        """The unit, in bytes, if all lanes index this local array alike."""
        reach = self._reaches[alloca.name]
        if reach.escapes or not self.function.is_kernel or self._index_varies(reach):
            return None
        return math.gcd(8, *(size for access in reach.accesses for size in _sizes(access)))

    def _index_varies(self, reach: Reach) -> bool:
        pointers = {address_of(access).name for access in reach.accesses}
        return bool(pointers & (self.uniformity.varying | self.outlives_loop))

    def _always_varies(self, instruction: Instruction) -> bool | None:
        match instruction.opcode:
            case "alloca":  # all lanes have one address for it, but not one place
                return instruction.name not in self.owner
            case "load":
                return instruction.operands[0].name in self.owner or None
            case "atomicrmw" | "cmpxchg":
                return True
            case "call" if not instruction.callee or instruction.callee in self._module.functions:
                return True
            case "call" if services.is_served(instruction) or matrix.is_matrix(instruction):
                return True
            case "call" if permutes.is_permute(instruction):
                return True
            case "call":
                return False if waiting.is_barrier(instruction) else lanes.varies(instruction)
        return None


def _sizes(access: Instruction) -> Sequence[int]:
    kind = access.operands[0].type if access.opcode == "store" else access.type
    return [access.align, *(n for at, it, _ in pieces(kind) for n in (at, stored_bytes(it)))]
