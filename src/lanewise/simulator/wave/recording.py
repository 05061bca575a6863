"""Appends events to the worker's buffer, while something observes the launch."""

from __future__ import annotations

from collections.abc import Sequence

from lanewise.simulator.wave.address import Address
from lanewise.simulator.wave.code import Code, Reg
from lanewise.simulator.wave.context import Wave, ask_python
from lanewise.simulator.wave.kernel import ARGUMENTS_ADDRESS, STACK_ADDRESS
from lanewise.simulator.wave.state import BLOCK, EVENT, WAVE, WORKER, Record, Request


def record_access(
    wave: Wave, site: Reg | int, address: Address, stored: Sequence[Reg] = (), is_lds: bool = False
) -> None:
    """A value wider than 64 bits is folded into them."""
    code = wave.code
    is_wanted = wave.worker["next_event"].nonzero() & wave.mask.nonzero()
    if wave.kernel.is_triton and is_lds:
        is_wanted, stored = is_wanted & wave.worker["records_lds"].nonzero(), ()
    with code.when(is_wanted, rarely=True):
        rows = [address.whole()]
        for at, unit in enumerate(stored):
            word = unit.resized(64)
            rows[1:] = [rows[1] ^ word * (0x9E3779B1 * at | 1) if at else word]
        number = site if isinstance(site, Reg) else code.constant(site)
        spread = (row.spread(code.lanes) for row in rows)
        code.call("record", _append, wave.worker.address, number, wave.mask, *spread)


def record(worker: Record, site: Reg, mask: Reg) -> None:
    """An event with no addresses."""
    code = site.code
    with code.when(worker["next_event"].nonzero(), rarely=True):
        code.call("record", _append, worker.address, site, mask)


def _append(code: Code, worker_at: Reg, site: Reg, mask: Reg, *rows: Reg) -> None:
    worker = WORKER.at(worker_at)
    event, block = EVENT.at(worker["next_event"]), BLOCK.at(worker["block"])
    for at, row in enumerate(rows):
        (event.address + (EVENT.size + 8 * code.lanes * at)).store(row)
    if rows:  # arguments and local arrays are a thread's own, so nobody wants to hear of them
        space = (event.address + (code.first_lane(mask) * 8 + EVENT.size)).load() >> 56
        is_own = space.test("eq", ARGUMENTS_ADDRESS >> 56) | space.test("eq", STACK_ADDRESS >> 56)
        with code.when(is_own):
            code.ret()
    event["site"], event["mask"] = site, mask
    event["block"], event["slot"] = block["index"], block["slot"]
    event["first_thread"] = WAVE.at(worker["wave"])["first_thread"]
    worker["next_event"] += EVENT.size + 16 * code.lanes
    with code.when(worker["next_event"].test("ugt", worker["last_event"])):
        ask_python(worker, Request.TAKE_EVENTS, code.constant(0), code.constant(0))
    code.ret()
