"""The intrinsics that tell a lane where it is, or let it see the other lanes of its wave."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lanewise.simulator.ir.syntax import Instruction
from lanewise.simulator.ir.types import leaves
from lanewise.simulator.wave import kernel, numbers
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.maths import stem
from lanewise.simulator.wave.state import WAVE

_CROSSING = re.compile(
    r"amdgcn\.(ds\.bpermute|read(first)?lane)|nvvm\.shfl\.sync\.(idx|up|down|bfly)"
)


@dataclass(frozen=True)
class _Intrinsic:
    """`varies` is whether its result always differs between lanes, never does, or may (None)."""

    write: Callable[..., Reg | None]
    varies: bool | None


def varies(call: Instruction) -> bool | None:
    found = _INTRINSICS.get(stem(call.callee))
    return found.varies if found else None


def is_own_pointer(call: Instruction) -> bool:
    """To the launch's own description, such as the size of its grid."""
    return call.callee.startswith("llvm.amdgcn.") and call.callee.endswith(".ptr")


def reads_clock(call: Instruction) -> bool:
    found = _INTRINSICS.get(stem(call.callee))
    return found is not None and found.write in (_cycles, _ticks, _nanoseconds)


def across_lanes(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> Parts | None:
    """None if the call is not one of these."""
    found = _INTRINSICS.get(stem(at.callee))
    if found is None:
        return None
    # Each operand as one integer, so that a vector or a float crosses lanes as its bits.
    bits = [numbers.regrouped(it, [f"i{sum(part.bits for part in it)}"])[0] for it in operands]
    result = found.write(wave, *bits)
    if result is None:
        return []
    return numbers.regrouped([result], [numbers.holder(leaf) for _, leaf in leaves(at.type)])


def is_crossing(call: Instruction) -> bool:
    return bool(_CROSSING.fullmatch(stem(call.callee)))


def crossing(wave: Wave, at: Instruction, operands: Sequence[Parts]) -> tuple[int, Reg] | None:
    """For a call that hands values between lanes: which operand, and the lane that each reads."""
    if not is_crossing(at):
        return None
    name, scalars = stem(at.callee).rpartition(".")[2], [parts[0] for parts in operands]
    if name == "bpermute":
        return 1, scalars[0] >> 2
    if name == "readfirstlane":
        return 0, wave.code.first_lane(wave.mask)
    if name == "readlane":
        return 0, wave.first_active(scalars[1])
    return 1, _shuffle_sources(name, wave, *scalars[2:])


def coordinates_offset(axis: int, lanes: int) -> int:
    """Where in a wave its threads' x, y or z lie, as 32-bit integers. Axis 3 is their end."""
    return WAVE.size + 4 * lanes * axis


def read_lanes(wave: Wave, values: Reg, sources: Reg) -> Reg:
    """Each lane gets its source lane's value, or zero if that lane is idle."""

    def write(code: Code, mask: Reg, values: Reg, sources: Reg) -> None:
        table = code.variable(code.from_mask(mask, values.bits).pick(values, 0))
        picks = code.variable(sources & code.lanes - 1)
        for lane in range(code.lanes):
            source = (picks.address + 4 * lane).load("i32", volatile=True)
            values = values.with_lane(lane, table[source.resized(64)])
        code.ret(values)

    spread = (each.spread(wave.code.lanes) for each in (values, sources))
    return wave.code.call("read_lanes", write, wave.mask, *spread)[0]


def _push_to_lanes(wave: Wave, byte_addresses: Reg, values: Reg) -> Reg:
    code = wave.code
    targets = ((byte_addresses >> 2) & code.lanes - 1).resized(64)
    to, sent = (code.variable(each.spread(code.lanes)) for each in (targets, values))
    received = code.variable(code.constant(0, "i32").spread(code.lanes))
    with code.each_lane(wave.mask) as lane:
        received[to[lane]] = sent[lane]
    return received.get()


def _write_lane(wave: Wave, value: Reg, lane: Reg, old: Reg) -> Reg:
    is_it = wave.code.lane_numbers().test("eq", wave.first_active(lane) & wave.code.lanes - 1)
    return is_it.pick(wave.first_active(value), old)


def _grid_size(wave: Wave, axis: Reg) -> Reg:
    return (wave.worker.field("grid_x") + axis.resized(64) * 8).load()


def _thread(axis: int, wave: Wave) -> Reg:
    lanes = wave.code.lanes
    return (wave.record.address + coordinates_offset(axis, lanes)).load("i32", lanes)


def _ballot(wave: Wave, votes: Reg) -> Reg:
    return wave.code.to_mask(votes) & wave.mask


def _lanes_below(first_lane: int, wave: Wave, mask: Reg, base: Reg) -> Reg:
    lanes = range(wave.code.lanes)
    below = wave.code.vector(
        [((1 << lane) - 1 >> first_lane) & 0xFFFFFFFF for lane in lanes], "i32"
    )
    return wave.code.intrinsic("ctpop", below & mask) + base


def _shuffle(mode: str, wave: Wave, _members: Reg, value: Reg, operand: Reg, limits: Reg) -> Reg:
    return read_lanes(wave, value, _shuffle_sources(mode, wave, operand, limits))


def _shuffle_sources(mode: str, wave: Wave, operand: Reg, limits: Reg) -> Reg:
    """PTX's shfl.sync. `limits` packs the segment's mask and its last (or first) lane."""
    lane, operand, segment = wave.code.lane_numbers(), operand & 31, (limits >> 8) & 31
    edge = (lane & segment) | (limits & 31 & ~segment)
    if mode == "idx":
        source = (lane & segment) | (operand & ~segment)
    else:
        source = lane.apply({"up": "sub", "down": "add", "bfly": "xor"}[mode], operand)
    is_inside = source.test("sge" if mode == "up" else "sle", edge)
    return is_inside.pick(source, lane)


def _vote(mode: str, wave: Wave, members: Reg, votes: Reg) -> Reg:
    voters = members & wave.mask.resized(32)
    ayes = _ballot(wave, votes).resized(32) & voters
    everyone = ayes.test("eq", voters)
    return {"ballot": ayes, "all": everyone, "any": ayes.nonzero()}.get(
        mode, everyone | ~ayes.nonzero()
    )


def _cycles(wave: Wave) -> Reg:
    return wave.worker["first_cycle"] + wave.block["cycles"]


def _nanoseconds(wave: Wave) -> Reg:
    return (_cycles(wave) * 1000).apply("udiv", wave.kernel.target.clock_mhz)


def _ticks(wave: Wave) -> Reg:
    """AMD's wall clock runs at 100 MHz."""
    return _nanoseconds(wave).apply("udiv", 10)


def _fixed(value: int) -> _Intrinsic:
    return _Intrinsic(lambda wave: wave.code.constant(value), False)


def _in_space(first_address: int) -> _Intrinsic:
    return _Intrinsic(lambda _wave, at: (at >> 56).test("eq", first_address >> 56), None)


def _axis(axis: int, name: str) -> dict[str, _Intrinsic]:
    thread = _Intrinsic(functools.partial(_thread, axis), True)
    block = _Intrinsic(lambda wave: wave.block[name], False)
    register = "nvvm.read.ptx.sreg"
    return {
        f"amdgcn.workitem.id.{name}": thread,
        f"amdgcn.workgroup.id.{name}": block,
        f"{register}.tid.{name}": thread,
        f"{register}.ctaid.{name}": block,
        f"{register}.ntid.{name}": _Intrinsic(lambda wave: wave.worker[f"block_{name}"], False),
        f"{register}.nctaid.{name}": _Intrinsic(lambda wave: wave.worker[f"grid_{name}"], False),
    }


_WIDTH = _Intrinsic(lambda wave: wave.code.constant(wave.code.lanes), False)
_WAVE_NUMBER = _Intrinsic(lambda it: it.record["first_thread"].apply("udiv", it.code.lanes), False)
_NOTHING = _Intrinsic(lambda _wave, *_operands: None, False)

_INTRINSICS: dict[str, _Intrinsic] = {
    **{key: it for axis, name in enumerate("xyz") for key, it in _axis(axis, name).items()},
    "readcyclecounter": _Intrinsic(_cycles, False),
    "readsteadycounter": _Intrinsic(_ticks, False),
    "amdgcn.s.memtime": _Intrinsic(_cycles, False),
    "amdgcn.s.memrealtime": _Intrinsic(_ticks, False),
    "amdgcn.dispatch.ptr": _fixed(kernel.DISPATCH_ADDRESS),
    "amdgcn.implicitarg.ptr": _fixed(kernel.IMPLICIT_ADDRESS),
    "amdgcn.kernarg.segment.ptr": _fixed(kernel.ARGUMENTS_ADDRESS),
    "amdgcn.wavefrontsize": _WIDTH,
    "amdgcn.wave.id": _WAVE_NUMBER,
    "amdgcn.wave.barrier": _NOTHING,
    "amdgcn.is.shared": _in_space(kernel.WHOLE_LDS_ADDRESS),
    "amdgcn.is.private": _in_space(kernel.STACK_ADDRESS),
    "amdgcn.ballot": _Intrinsic(_ballot, False),
    "amdgcn.mbcnt.lo": _Intrinsic(functools.partial(_lanes_below, 0), True),
    "amdgcn.mbcnt.hi": _Intrinsic(functools.partial(_lanes_below, 32), True),
    "amdgcn.readfirstlane": _Intrinsic(lambda wave, it: wave.first_active(it), False),
    "amdgcn.readlane": _Intrinsic(
        lambda wave, it, lane: it.at_lane(wave.first_active(lane) & wave.code.lanes - 1), False
    ),
    "amdgcn.writelane": _Intrinsic(_write_lane, True),
    "__ockl_get_num_groups": _Intrinsic(_grid_size, False),
    "amdgcn.ds.bpermute": _Intrinsic(lambda wave, at, it: read_lanes(wave, it, at >> 2), True),
    "amdgcn.ds.permute": _Intrinsic(_push_to_lanes, True),
    "nvvm.read.ptx.sreg.laneid": _Intrinsic(lambda wave: wave.code.lane_numbers(), True),
    "nvvm.read.ptx.sreg.warpid": _WAVE_NUMBER,
    "nvvm.read.ptx.sreg.warpsize": _WIDTH,
    "nvvm.read.ptx.sreg.clock": _Intrinsic(_cycles, False),
    "nvvm.read.ptx.sreg.clock64": _Intrinsic(_cycles, False),
    "nvvm.read.ptx.sreg.globaltimer": _Intrinsic(_nanoseconds, False),
    "nvvm.isspacep.shared": _in_space(kernel.WHOLE_LDS_ADDRESS),
    "nvvm.isspacep.local": _in_space(kernel.STACK_ADDRESS),
    "nvvm.isspacep.global": _in_space(0),
    "nvvm.activemask": _Intrinsic(lambda wave: wave.mask, False),
    "nvvm.bar.warp.sync": _NOTHING,
    **{
        f"nvvm.shfl.sync.{mode}": _Intrinsic(functools.partial(_shuffle, mode), True)
        for mode in ("idx", "up", "down", "bfly")
    },
    **{
        f"nvvm.vote.{mode}.sync": _Intrinsic(functools.partial(_vote, mode), True)
        for mode in ("ballot", "all", "any", "uni")
    },
}
