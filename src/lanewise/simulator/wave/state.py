"""The records that Python and the wave code share. Every field is 64 bits wide."""

from __future__ import annotations

import enum
from dataclasses import dataclass

from lanewise.simulator.wave.code import Reg


class Layout:
    def __init__(self, *fields: str):
        self.index = {name: at for at, name in enumerate(fields)}
        self.words = len(fields)
        self.size = 8 * len(fields)

    def at(self, address: Reg) -> Record:
        return Record(address.cast("inttoptr", "ptr"), self)


@dataclass(frozen=True)
class Record:
    """A record as the wave code sees it."""

    address: Reg
    layout: Layout

    def field(self, name: str) -> Reg:
        return self.address + 8 * self.layout.index[name]

    def __getitem__(self, name: str) -> Reg:
        return self.field(name).load()

    def __setitem__(self, name: str, value: Reg | int) -> None:
        self.field(name).store(value)


class Status(enum.IntEnum):
    """Why a wave, or a whole block, has stopped running."""

    DONE = 0
    READY = 1
    SPINNING = 2
    AT_BARRIER = 3
    AT_GRID_BARRIER = 4
    CANCELLED = 5


class Space(enum.IntEnum):
    """Which of a worker's first fields an address's place in the host is counted from."""

    GLOBAL = 0
    LDS = 1
    PRIVATE = 2


# What the workers of one launch share.
LAUNCH = Layout("cancelled", "next_block")

# One host thread. Its sites follow it.
WORKER = Layout(
    *("global_base", "lds_base", "private_base"),
    *("global_shadowed", "lds_shadowed", "private_shadowed"),  # all ones, or 0 to skip the shadow
    *("own_shadow", "searched", "next_event", "last_event", "records_steps", "records_lds"),
    *("launch", "regions", "region_count", "symbols", "arguments", "service", "counts"),
    *("grid_x", "grid_y", "grid_z", "block_x", "block_y", "block_z", "waves"),
    *("wave_bytes", "lds_bytes"),
    *("last_block", "blocks_at_a_time", "blocks_done", "block", "wave"),
    *("changed_memory", "first_cycle", "most_cycles"),
)

# One resident block. Its waves follow it, and then its LDS.
BLOCK = Layout(
    *("index", "x", "y", "z", "slot", "votes", "vote_result", "cycles"),
    *("lds_known_defined", "lds_tainted", *(f"padding_{n}" for n in range(6))),
)

# One wave. Its threads' coordinates, its private arrays and its values follow it.
WAVE = Layout("status", "resume", "lanes", "first_thread", "site", "stalled", "arrived", "returned")

# A range of addresses that may be accessed. Lane n finds an address in the host at
# address + shift + n * lane_stride + the base of the space. Its shadow, if the region has one,
# is `shadow` bytes further on.
REGION = Layout("start", "size", "shift", "space", "lane_stride", "writable", "shadow")


class Writable(enum.IntEnum):
    NO = 0
    YES = 1
    AFTER_COPYING = 2  # in a rehearsal, which must leave the real bytes alone


class Shadow(enum.IntEnum):
    """What is known of a byte of memory."""

    NEVER_WRITTEN = 0
    DEFINED = 1
    TAINTED = 2  # written, but with an undefined value


class Request(enum.IntEnum):
    """What wave code asks of Python, in place of a site's number."""

    TAKE_EVENTS = (1 << 64) - 1
    COPY_REGION = (1 << 64) - 2


# How often a site went wrong in one way, and the first time that it did.
TALLY = Layout("count", "block", "thread", "address")


class Fault(enum.IntEnum):
    REFUSED = 0  # an access that was not made, or a lane that was stopped
    MISALIGNED = 1
    UNDEFINED_READ = 2  # harmless unless the value comes to be used
    UNDEFINED_USE = 3
    # A barrier has no address, so its tallies serve for the lanes that never came.
    WENT_ELSEWHERE = 0
    RETURNED = 1


# One instruction that can go wrong: the region that it last hit, then a tally for each fault.
SITE_BYTES = REGION.size + len(Fault) * TALLY.size

# For each basic block: how often it ran, with how many lanes in all, and how often they parted.
COUNT = Layout("waves", "lanes", "splits")

# An event. One address a lane follows it, and then one stored value a lane.
EVENT = Layout("site", "block", "first_thread", "mask", "slot")
