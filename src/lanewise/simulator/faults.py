"""From what a launch tallied to findings, in the user's own names."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lanewise.results.findings import Finding, Location, collapse
from lanewise.results.kernels import LaunchFault
from lanewise.simulator.execution import Execution
from lanewise.simulator.places import Place, Places
from lanewise.simulator.tallies import Tally, all_tallies
from lanewise.simulator.undefined import uses_of_undefined
from lanewise.simulator.wave.kernel import STACK_BYTES
from lanewise.simulator.wave.state import Fault, Status

# A GPU maps memory in pages of this size, so it does not notice an overrun that stays inside one.
PAGE_BYTES = 2 << 20

_WIDEN = "compute the offset in int64, as in tl.program_id(0).to(tl.int64) * stride"
_VERBS = {"load": "read", "store": "write", "atomic": "atomic update", "printf": "read"}
_STOPS: dict[str, tuple[str, LaunchFault, str, str | None]] = {
    "assert": ("assertion", "assert", "assertion `{}` failed", None),
    "trap": ("trap", "trap", "a trap or abort() stopped a thread", None),
    "unreachable": (
        "unreachable",
        "trap",
        "a thread reached code that the compiler takes to be unreachable",
        "check that every path through a function returns a value",
    ),
    "stack": (
        "stack-overflow",
        "illegal-address",
        f"calls nest deeper than a thread's stack of {STACK_BYTES:,} bytes",
        "check that the recursion ends, or turn it into a loop",
    ),
    "call": (
        "invalid-call",
        "illegal-address",
        "a call goes through a pointer that leads to no device function of that type",
        "take the function's address, or construct the object, in device code",
    ),
}


class Faults:
    """`fault` is the first one at which a real chip would have stopped the launch."""

    def __init__(self, execution: Execution, places: Places, cooperative: bool):
        self.fault: LaunchFault | None = None
        self._execution = execution
        self._kernel = places.kernel
        self._places = places
        tallies = all_tallies(execution)
        at_barriers = [it for it in tallies if it.site.kind.endswith("barrier")]
        undefined = [it for it in tallies if it.fault >= Fault.UNDEFINED_READ]
        found = self._folded([it for it in tallies if it not in (*at_barriers, *undefined)])
        if not self.fault:  # else threads were stopped, and what follows is only their absence
            found += self._barrier_divergence(at_barriers if execution.plan.checked else [])
            found += uses_of_undefined(undefined, execution.plan, places)
            found += [self._deadlock()] if execution.stuck else []
        if not cooperative:
            found += self._grid_barriers()
        if execution.calls.dropped_output:
            message = f"{self._kernel} printed so much that the rest was dropped"
            fix = "print from fewer threads"
            found.append(Finding("lost-output", "warning", message, fix, self._kernel))
        self.findings = collapse(found)

    def _folded(self, tallies: Sequence[Tally]) -> list[Finding]:
        """Faults of one kind are one bug if they hit one array, or one thread's same index."""
        found: list[Finding] = []
        told: dict[object, int] = {}
        for tally in tallies:
            finding, keys = self._explain(tally), list[object]()
            if tally.site.kind in _VERBS and (
                place := self._places.find(tally.address, tally.site)
            ):
                keys = [tally.address - place.offset, (tally.block, tally.thread, place.index)]
            keys = [(finding.kind, key) for key in keys]
            at = next((told[key] for key in keys if key in told), len(found))
            told.update(dict.fromkeys(keys, at))
            if at == len(found):
                found.append(finding)
            else:
                found[at] = replace(found[at], count=found[at].count + finding.count)
        return found

    def _explain(self, tally: Tally) -> Finding:
        site, who = tally.site, self._places.thread(tally.thread)
        if site.kind == "ballot":
            kind, headline, detail = (
                "wave-size",
                "a 64-lane ballot is cut to 32 bits",
                f"{who} voted",
            )
            fix: str | None = "keep it in an unsigned long long, and count it with __popcll"
        elif site.kind == "offset":
            kind, headline, fix = "overflow", "an int32 offset overflows", _WIDEN
            meant = _signed(tally.address, 64)
            detail = f"{who} means {meant:,}, which becomes {_signed(meant, 32):,}"
        elif site.kind == "fragments":
            kind, headline = "matrix-fragments", "a WMMA's operands differ between rows of lanes"
            detail = f"{who} holds another A or B than the lane 16 below it"
            fix = "on RDNA3, load A and B by lane % 16, so that the upper lanes repeat the lower"
        elif site.kind == "subscript":
            kind, headline = "out-of-bounds", f"out-of-bounds {_VERBS[site.note]} of an inner array"
            index = _signed(tally.address, 64)
            detail = (
                f"{who} uses index {index}, and that row or member has {site.size_bytes} elements"
            )
            fix = "check this subscript by itself: an overrun lands in the next row or member"
        elif site.kind in _STOPS:
            kind, fault, headline, fix = _STOPS[site.kind]
            self.fault = self.fault or fault
            headline, detail = headline.format(site.note), f"in {who}"
        else:
            place = self._places.find(tally.address, site)
            kind, headline, detail, fix = self._bad_address(tally, place, who)
        message = f"{headline} in {self._kernel}, {self._places.block(tally.block)}\n{detail}"
        finding = replace(self._finding(kind, message, fix, site.where), count=tally.count)
        return replace(finding, severity="warning") if site.kind == "ballot" else finding

    def _barrier_divergence(self, tallies: Sequence[Tally]) -> Iterator[Finding]:
        """Once threads are out of step, every later barrier is too, so only the first is told."""
        for fault in (Fault.WENT_ELSEWHERE, Fault.RETURNED):
            if not (alike := [it for it in tallies if it.fault == fault]):
                continue
            first, other = alike[0], None
            who, where = self._places.thread(first.thread), self._places.block(first.block)
            if fault == Fault.RETURNED:
                what = "has returned without passing it, which hangs some chips"
                fix = "let every thread reach the barrier, and guard only the work around it"
            elif first.address:
                other = self._execution.plan.sites[first.address - 1].where
                what = f"waits at another barrier{f', on line {other.line}' if other else ''}"
                fix = "move the barrier out of the branches, to where all threads pass it"
            else:
                what = "skips it"
                fix = "move the barrier out of the branch or loop that only some threads take"
            message = f"not every thread reaches this barrier in {self._kernel}, {where}"
            yield replace(
                self._finding(
                    "barrier-divergence", f"{message}\n{who} {what}", fix, first.site.where
                ),
                severity="warning" if fault == Fault.RETURNED else "error",
                other_line=other.line if other else None,
                count=sum(it.count for it in alike),
            )
            return

    def _bad_address(self, tally: Tally, place: Place | None, who: str) -> tuple[str, ...]:
        site, address = tally.site, tally.address
        if site.kind == "free":
            fix = "free each pointer once, and only as malloc or new returned it"
            return "invalid-free", "free of what is not allocated", f"{who} frees {address:#x}", fix
        verb = _VERBS[site.kind]
        if place is None or (place.is_global and place.distance > PAGE_BYTES):
            self.fault = self.fault or "illegal-address"
        if place is None:
            is_null = address < PAGE_BYTES**2 or address >> 63
            what = "a null or unset pointer" if is_null else "memory that is not the device's"
            fix = "pass memory from hipMalloc: a kernel cannot use the host's own pointers"
            if self._execution.plan.is_triton:
                fix = "check that the tensor is not empty, and that stored pointers are still live"
            return "out-of-bounds", f"{verb} of {what}", f"{who} uses the address {address:#x}", fix
        if tally.fault == Fault.MISALIGNED:
            past = address % site.align
            detail = f"by {who}; its address is {past} bytes past a multiple of {site.align}"
            fix = "start wide accesses at a multiple of their size, and do the ends singly"
            return "misaligned", f"misaligned {verb} of {place.element}", detail, fix
        if place.is_freed:
            detail = f"{who} uses it, and its {place.size_bytes:,} bytes have been freed"
            fix = "free the memory only after the last launch that uses it"
            return "use-after-free", f"{verb} of freed {place.element}", detail, fix
        if place.holds(max(site.size_bytes, 1)) and not place.is_writable:
            fix = "write to memory that is not constant"
            return "read-only", f"{verb} of read-only {place.element}", f"by {who}", fix
        if self._execution.plan.is_triton:
            return _outside_tensor(place, verb, who)
        headline = f"out-of-bounds {verb} of {place.element}"
        has_wrapped = 2**32 - 2**20 <= place.index < 2**32
        fix = "an unsigned index has gone below 0: check it first" if has_wrapped else place.advice
        return "out-of-bounds", headline, f"by {who}; {place.extent}", fix

    def _grid_barriers(self) -> Iterator[Finding]:
        for site in self._execution.plan.sites:
            if site.kind == "grid barrier" and self._execution.counts()[site.block].any():
                message = f"{self._kernel} synchronises its grid, but its launch is not cooperative"
                fix = "launch it with hipLaunchCooperativeKernel"
                yield self._finding("invalid-launch", message, fix, site.where)

    def _deadlock(self) -> Finding:
        self.fault = "deadlock"
        stuck, plan = self._execution.stuck, self._execution.plan
        block = next((it for it in stuck if it.status != Status.AT_GRID_BARRIER), stuck[0])
        statuses = block.of_waves("status")
        wave = int(np.argmax((statuses == Status.SPINNING) * 2 + (statuses != Status.DONE)))
        site = plan.sites[int(block.of_waves("site")[wave])]
        lines = [
            f"deadlock in {self._kernel}, {self._places.block(block['index'])}",
            f"wave {wave} waits here for ever: nothing that is still running changes memory",
        ]
        fix = "check that some thread writes what this loop waits for"
        if len(stuck) + self._execution.blocks_done < self._execution.shape.blocks:
            lines.append(f"{len(stuck):,} waiting blocks fill the chip, so no other can start")
            fix = "never wait for a block that may not have started; use a second launch"
        elif plan.target.vendor == "amd" and not plan.is_triton:
            fix += "; a lane that waits holds up its whole wave, so release a lock inside the loop"
        return self._finding("deadlock", "\n".join(lines), fix, site.where)

    def _finding(self, kind: str, message: str, fix: str | None, at: Location | None) -> Finding:
        return Finding(kind, "error", message, fix, self._kernel).at(at)


def _outside_tensor(place: Place, verb: str, who: str) -> tuple[str, ...]:
    """A wide access may start inside: the element to name is the first that is not."""
    place = (
        replace(place, offset=max(place.offset, place.size_bytes)) if place.offset > 0 else place
    )
    detail, fix = f"by {who}; {place.extent}", place.advice
    if place.index < -(2**28):
        detail += f"\nas an int32, {place.index + 2**32:,} overflows to this"
        fix = _WIDEN
    elif place.size_bytes == place.element_bytes:
        fix = f"if it is expanded, as the gradient of a sum is, call .contiguous(); otherwise {fix}"
    return "out-of-bounds", f"out-of-bounds {verb} of {place.element}", detail, fix


def _signed(word: int, bits: int) -> int:
    return (word + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)
