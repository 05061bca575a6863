"""The places where a wave must let others run: barriers, and loops that wait on memory."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.wave.flow import Flow, Loop
from lanewise.simulator.wave.pointers import LinearAddress, linear_address

GRID_BARRIER = "__lanewise_grid_sync"
COUNTING_BARRIER = "__lanewise_syncthreads_count"
YIELD = "__lanewise_yield"  # the block's other waves get a turn, and nothing is ordered

_BARRIER = re.compile(
    r"llvm\.amdgcn\.s\.barrier(\.wait)?|llvm\.nvvm\.(barrier0|barrier\.cta\.sync(\.aligned)?\.all)"
    rf"|{GRID_BARRIER}|{COUNTING_BARRIER}"
)
_NAMES_MEMBERS = re.compile(r"llvm\.nvvm\.(shfl|vote|match|redux|bar\.warp)\..*")
_ATOMICS = ("atomicrmw", "cmpxchg")


def is_barrier(instruction: Instruction) -> bool:
    return bool(_BARRIER.fullmatch(instruction.callee))


def pauses(instruction: Instruction) -> bool:
    return instruction.callee == YIELD or is_barrier(instruction)


def waits_for_members(instruction: Instruction) -> bool:
    """NVIDIA's *_sync operations, which wait for the lanes that their first operand names."""
    return bool(_NAMES_MEMBERS.fullmatch(instruction.callee))


def mark_synchronising(flow: Flow, polling: Iterable[Loop]) -> None:
    """Add the words "acquires", "polls", "steers" and "guess", which kernel.Site explains."""
    for name in {name for name, _, _ in flow.uses()}:
        if (used := flow.definitions.get(name)) and used.opcode in _ATOMICS:
            used.words += ("acquires",)
    for label in {label for loop in polling for label in loop.labels}:
        for each in flow.blocks[label].instructions:
            each.words += ("polls",) if each.opcode == "load" and _sees_others(each) else ()
    branches = (flow.blocks[label].instructions[-1] for label in flow.order)
    for each in _feeding(flow, flow.blocks, branches):
        each.words += ("steers",) if each.opcode == "load" and _sees_others(each) else ()
    atomics: defaultdict[LinearAddress, list[Instruction]] = defaultdict(list)
    for _, each in flow.instructions():
        if each.opcode in _ATOMICS:
            atomics[linear_address(flow.definitions, each.operands[0])].append(each)
    for _, each in flow.instructions() if atomics else ():
        if each.opcode == "load":
            alike = atomics.get(linear_address(flow.definitions, each.operands[0]), [])
            each.words += ("guess",) * any(_rechecks(flow, it, each) for it in alike)


def quiet_exits(flow: Flow, varying: Iterable[str]) -> set[tuple[str, str]]:
    """The edges by which some threads return, doing nothing more, while barriers lie ahead."""
    barriers = _reaching(flow, is_barrier)
    work = _reaching(flow, lambda it: it.opcode in ("store", *_ATOMICS) or "printf" in it.callee)
    edges = ((label, to) for label in varying if label in barriers for to in flow.successors[label])
    return {(label, to) for label, to in edges if to not in barriers | work and _is_arm(to)}


def _is_arm(label: str) -> bool:
    """By clang's names: `if (...) return;` has an arm, where a barrier's own `if` only ends."""
    return label.startswith(("if.then", "if.else", "sw."))


def _reaching(flow: Flow, wanted: Callable[[Instruction], bool]) -> set[str]:
    found = list({label for label, each in flow.instructions() if wanted(each)})
    seen = set(found)
    for label in found:
        fresh = set(flow.predecessors[label]) - seen
        found += fresh
        seen |= fresh
    return seen


def _rechecks(flow: Flow, atomic: Instruction, load: Instruction) -> bool:
    """Whether the atomic follows the load before any barrier, and does not simply trust it."""
    if atomic.opcode != "cmpxchg" and load in _feeding(flow, flow.blocks, [atomic]):
        return False
    labels = [flow.home[load.name]]
    start = flow.blocks[labels[0]].instructions.index(load)
    for label in labels:
        instructions, start = flow.blocks[label].instructions[start:], 0
        if not is_barrier(instructions[0]):
            if atomic in instructions:
                return True
            labels += [to for to in flow.successors[label] if to not in labels]
    return False


def polling_loops(flow: Flow) -> set[Loop]:
    """The loops that may be waiting for another thread to change memory."""
    return {loop for loop in flow.loops if _polls(flow, loop)}


def _polls(flow: Flow, loop: Loop) -> bool:
    if not flow.blocks[loop.header].phis:
        return True  # it carries nothing from one turn to the next, so only memory can end it
    inside = [each for label in loop.labels for each in flow.blocks[label].instructions]
    branches = [each for each in inside if each.opcode in ("br", "switch")]
    if any(map(_sees_others, _feeding(flow, loop.labels, branches))):
        return True
    # One thread polls and tells its block through LDS.
    leaving = [flow.blocks[label].instructions[-1] for label, _ in flow.exits(loop)]
    is_told = any(each.opcode == "load" for each in _feeding(flow, loop.labels, leaving))
    return is_told and any(map(is_barrier, inside)) and any(map(_sees_others, inside))


def _sees_others(instruction: Instruction) -> bool:
    is_fresh_load = instruction.opcode == "load" and {"volatile", "atomic"} & {*instruction.words}
    return bool(is_fresh_load) or instruction.opcode in _ATOMICS


def _feeding(
    flow: Flow, labels: Container[str], users: Iterable[Instruction]
) -> Iterator[Instruction]:
    seen: set[str] = set()
    waiting = [name for user in users for name in user.locals()]
    while waiting:
        name = waiting.pop()
        if name not in seen and flow.home.get(name, "") in labels:
            seen.add(name)
            yield flow.definitions[name]
            waiting += flow.definitions[name].locals()
