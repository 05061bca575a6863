"""From conflicts between sites to one message for each bug."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from lanewise.analysis.races.detector import BLOCKS, LANES_IN_STEP, ONE_INSTRUCTION, WAVES
from lanewise.results.findings import Finding, Location
from lanewise.simulator.events import LaunchView
from lanewise.simulator.wave.kernel import KernelPlan, Site

_VERBS = {"load": "reads it", "store": "writes it", "atomic": "updates it atomically"}
_OWN_OR_ATOMIC = "give each {} its own element, or combine their values with an atomic"


@dataclass(frozen=True)
class Party:
    number: int
    site: Site
    block: int
    thread: int

    @property
    def line(self) -> int | None:
        return self.site.where.line if self.site.where else None


@dataclass(frozen=True)
class Conflict:
    """`meeting` is how far apart the two threads are, in the detector's terms.

    With `reads_copy_first`, both threads read the place as one value of a Triton kernel, before
    one of them writes it.
    """

    old: Party
    new: Party
    address: int
    meeting: int
    hashes_match: bool
    count: int
    reads_copy_first: bool = False

    @property
    def is_same_value(self) -> bool:
        sites = self.old.site, self.new.site
        has_values = all(it.kind == "store" and it.size_bytes and not it.scope for it in sites)
        return self.hashes_match and has_values

    @property
    def is_error(self) -> bool:
        return not (self.meeting == LANES_IN_STEP or self.is_same_value or self.reads_copy_first)

    @property
    def places(self) -> set[Location | None]:
        return {self.old.site.where, self.new.site.where}


def race_findings(conflicts: Sequence[Conflict], view: LaunchView) -> list[Finding]:
    """Conflicts that share a line are taken for one bug, and told by the gravest."""
    bugs: list[list[Conflict]] = []
    if view.plan.is_triton:
        conflicts = [it for each in conflicts if (it := _in_triton(each, view.plan))]
    for conflict in sorted(conflicts, key=_gravity):
        alike = [bug for bug in bugs if any(_are_one_bug(it, conflict) for it in bug)]
        if not alike:
            bugs.append([conflict])
        for bug in alike[1:]:
            alike[0] += bug
            bugs.remove(bug)
        for bug in alike[:1]:
            bug.append(conflict)
    return [_finding(bug, view) for bug in bugs]


def _in_triton(it: Conflict, plan: KernelPlan) -> Conflict | None:
    """Which thread holds which copy of a value is the compiler's choice, not the user's."""
    if it.meeting == BLOCKS:
        return it
    first, second = _in_program_order(it, plan)
    are_copies = not (first.thread ^ second.thread) & ~(
        first.site.copies.shared & second.site.copies.shared
    )
    if are_copies and it.is_same_value:
        return None
    if it.meeting == LANES_IN_STEP:  # a tile may change lanes between its load and its store
        return None if it.old.site.kind == "load" else it
    only_reads_first = first.site.kind == "load" and not _leads_to(second, first, plan)
    return replace(
        it, reads_copy_first=are_copies and (only_reads_first or it.old.site.kind == "load")
    )


def _gravity(it: Conflict) -> tuple[object, ...]:
    numbers = sorted((it.old.number, it.new.number))
    return not it.is_error, -it.meeting, it.old.site.kind == "load", numbers


def _are_one_bug(graver: Conflict, other: Conflict) -> bool:
    are_both_in_step = graver.meeting == other.meeting == LANES_IN_STEP
    return are_both_in_step or bool(graver.places & other.places)


def _finding(bug: Sequence[Conflict], view: LaunchView) -> Finding:
    conflict, places = bug[0], view.places
    first, second = _in_program_order(conflict, view.plan)
    place = places.find(conflict.address, conflict.new.site)
    what = f"{place.element if place else 'memory'} in {places.kernel}"
    if conflict.meeting != BLOCKS:
        what += f", {places.block(first.block)}"
    headline, ending, fix = _wording(conflict, first, second)
    if view.plan.is_triton:
        ending, fix = ending.replace("blocks", "programs"), _triton_fix(conflict, first, second)
    labels = [f"line {party.line}:" for party in (first, second)]

    def told(label: str, party: Party) -> str:
        block = f" of {places.block(party.block)}" * (conflict.meeting == BLOCKS)
        who = f"{places.thread(party.thread)}{block}"
        return f"{label.ljust(max(map(len, labels)))} {who} {_VERBS[party.site.kind]}"

    lines = [f"{headline} {what}", told(labels[0], first), f"{told(labels[1], second)}, {ending}"]
    return Finding(
        kind="race",
        severity="error" if conflict.is_error else "warning",
        message="\n".join(lines),
        fix=fix,
        kernel=places.kernel,
        other_line=first.line,
        count=sum(it.count for it in bug if it.is_error == conflict.is_error),
    ).at(second.site.where)


def _wording(conflict: Conflict, first: Party, second: Party) -> tuple[str, str, str]:
    """How the headline starts, how the second line ends, and the fix."""
    is_one_line, kinds = first.line == second.line, {first.site.kind, second.site.kind}
    barrier = "__syncwarp()" if conflict.meeting == LANES_IN_STEP else "__syncthreads()"
    fix = f"add {barrier} after line {first.line}"
    if is_one_line and "load" in kinds:
        fix = f"read into a variable, call {barrier}, then write; or, to accumulate, use an atomic"
    elif is_one_line:
        fix = _OWN_OR_ATOMIC.format("thread")
    if conflict.is_same_value:
        ending = "with the same value, so the order does not matter"
        return "repeated writes to", ending, "let one thread write it, unless this is meant"
    if conflict.reads_copy_first:
        return "reliance on timing for", "and a wave that lags would read the new value", fix
    if conflict.meeting == LANES_IN_STEP:
        return "reliance on lock-step for", "and only running in one wave orders them", fix
    if conflict.meeting == ONE_INSTRUCTION:
        return "race on", "in the same instruction, so one write is lost", fix
    if conflict.meeting == WAVES:
        return "race on", "and no barrier lies between", fix
    if "block" in (first.site.scope, second.site.scope):
        fix = "use the atomic without _block, which holds across blocks"
    elif is_one_line or "load" not in kinds:
        fix = _OWN_OR_ATOMIC.format("block")
    else:
        fix = "__syncthreads() cannot order blocks: write to another array, split the kernel in "
        fix += "two, or call __threadfence() before an atomic that the reader waits for"
    return "race on", "and nothing orders the two blocks", fix


def _triton_fix(conflict: Conflict, first: Party, second: Party) -> str:
    has_read = "load" in (first.site.kind, second.site.kind)
    if conflict.meeting == BLOCKS and conflict.is_same_value:
        return "mask the store so that one program makes it, unless this is meant"
    if conflict.meeting == BLOCKS and not has_read:
        return (
            "check the offsets and the mask, so that each program has elements of its own; to "
            "combine their values, use tl.atomic_add"
        )
    if conflict.meeting == BLOCKS:
        return (
            "programs run in any order: check the offsets and the mask; accumulate with "
            "tl.atomic_add; or write to another tensor, and read it in a second kernel"
        )
    if not has_read and first.line == second.line:
        return "give each element of the tile its own offset, or reduce the tile before storing it"
    if first.line == second.line:
        return "load into a variable, call tl.debug_barrier(), then store"
    return (
        f"add tl.debug_barrier() after line {first.line}: different threads of the program "
        "hold this element on the two lines"
    )


def _in_program_order(conflict: Conflict, plan: KernelPlan) -> tuple[Party, Party]:
    """First the access after which a barrier belongs, which in a loop may be the lower line."""
    early, late = sorted((conflict.old, conflict.new), key=lambda party: party.number)
    is_wrapped = _leads_to(late, early, plan) and not _leads_to(early, late, plan)
    return (late, early) if is_wrapped and conflict.meeting != BLOCKS else (early, late)


def _leads_to(one: Party, other: Party, plan: KernelPlan) -> bool:
    """Whether a thread can get from one to the other without passing a barrier."""
    if one.site.block == other.site.block and one.number <= other.number:
        return True
    following = plan.blocks[one.site.block].successors
    starts = [it for it in following if not plan.blocks[it].starts_with_barrier]
    return other.site.block in plan.until_barrier(starts)
