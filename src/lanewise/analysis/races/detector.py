"""Checks each access against the earlier ones to the same place. All of this is native code.

Memory is cut into granules, as coarse as its accesses allow. Each has three cells: its last plain
write, one access that can share it (a read or an atomic), and the sharer that is farthest from that
one, so that a writer is at odds with at least one of the two.

A cell packs the access's thread, a hash of its value, its site, block and clock.
"""

from __future__ import annotations

from lanewise.analysis.native import native
from lanewise.analysis.races.order import (
    BARRIER_CLOCK,
    BLOCK_SCOPE,
    CLOCK,
    NOW,
    Table,
    acquire,
    barrier,
    enter,
    fence,
    grid_barrier,
    has_acquired,
    has_synced_wave,
    is_known,
    note_acquired,
    release,
)
from lanewise.simulator.events import ADDRESSES, BLOCK, FIRST_THREAD, MASK, SITE, SLOT
from lanewise.simulator.wave.kernel import WHOLE_LDS_ADDRESS

# A row of `sites`, its kinds and its flags.
KIND, SIZE, SCOPE, FLAGS, SPARE = range(5)
OTHER, READ, WRITE, FENCE, BARRIER, GRID_BARRIER = range(6)
ATOMIC, VOLATILE, POLLS, STEERS, ACQUIRES, RELEASES, GUESS, SAFE_IN_LDS = (1 << n for n in range(8))

# A row of `regions`. Its cells start at FIRST_CELL, in three planes of CELLS each.
START, END, IS_LDS, GRAIN, FIRST_CELL, CELLS, REGION_FIELDS = range(7)
NO_CELLS = 8  # a grain coarser than any access

# `settings`. WANTED_* say which region needs finer cells, when `detect` stops for that.
LANES, BLOCK_SHIFT, CLOCK_SHIFT, HAS_ATOMICS, WANTED_REGION, WANTED_GRAIN, SETTINGS = range(7)
THREAD_BITS, HASH_BITS = 10, 12
THREAD = (1 << THREAD_BITS) - 1
SITE_SHIFT = THREAD_BITS + HASH_BITS
FULL = -1

# A row of `conflicts`: the pair and how they meet, a count, and the first time.
KEY, COUNT, ADDRESS, OLD_CELL, NEW_CELL, CONFLICT_FIELDS = range(6)
ONE_INSTRUCTION, LANES_IN_STEP, WAVES, BLOCKS = range(4)
SAME_VALUE = 4


@native
def detect(
    events: Table,
    first: int,
    sites: Table,
    regions: Table,
    cells: Table,
    slots: Table,
    log: Table,
    heads: Table,
    released: Table,
    conflicts: Table,
    settings: Table,
    homes: Table,
) -> int:
    """Returns the number of the first event not dealt with, or FULL if no more can be."""
    lanes = settings[LANES]
    for number in range(first, len(events)):
        event = events[number]
        site, slot, wave = sites[event[SITE]], slots[event[SLOT]], event[FIRST_THREAD] // lanes
        enter(slot, log, event[BLOCK])
        if log[0, NOW] + 3 >= len(log) or (slot[CLOCK] + 2) >> 63 - settings[CLOCK_SHIFT]:
            return FULL
        if site[KIND] == BARRIER:
            barrier(slot)
        elif site[KIND] == GRID_BARRIER:
            grid_barrier(slot, log, heads)
        elif site[KIND] == FENCE:
            fence(slot, wave, site[SCOPE])
        elif site[KIND] != OTHER and not (site[FLAGS] & SAFE_IN_LDS and _is_lds(event, lanes)):
            if not _find_homes(event, site, regions, settings, homes):
                return number
            if site[FLAGS] & (ATOMIC | VOLATILE):
                _synchronise(event, site, slot, log, heads, released, lanes)
            _access(event, sites, regions, cells, slot, log, heads, conflicts, settings, homes)
    return len(events)


def _is_lds(event: Table, lanes: int) -> bool:
    """Idle lanes hold anything, which at worst gives a needless no."""
    strays = 0
    for lane in range(lanes):
        strays |= event[ADDRESSES + lane] ^ WHOLE_LDS_ADDRESS
    return not strays >> 56


def _find_homes(event: Table, site: Table, regions: Table, settings: Table, homes: Table) -> bool:
    """Each lane's region, or -1. False if one of them first needs finer cells."""
    lanes, size, home = settings[LANES], site[SIZE], 0
    start = end = low_bits = 0
    is_watched = False
    for lane in range(lanes):
        homes[lane] = -1
        if not event[MASK] >> lane & 1 or event[FIRST_THREAD] + lane & site[SPARE]:
            continue
        address, length = event[ADDRESSES + lane], size or event[ADDRESSES + lanes + lane]
        if not start <= address < end:
            low, high = 0, len(regions)
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if regions[middle, START] <= address else (low, middle)
            home, start, end = low, regions[low, START], regions[low, END]
            is_watched = address < end
            if not is_watched:  # nor is anything else before the next region
                start, end = end, regions[high, START] if high < len(regions) else address + 1
            low_bits = (1 << regions[home, GRAIN]) - 1
        if is_watched and start <= address < end and 0 < length <= end - address:
            homes[lane] = home
            if (address - start | length) & low_bits or regions[home, GRAIN] == NO_CELLS:
                settings[WANTED_REGION], settings[WANTED_GRAIN] = home, address - start | length
                return False
    return True


def _synchronise(
    event: Table, site: Table, slot: Table, log: Table, heads: Table, released: Table, lanes: int
) -> None:
    """Addresses that share an entry of `released` only add order."""
    wave, time = event[FIRST_THREAD] // lanes, 0
    if site[KIND] == WRITE:
        if site[FLAGS] & RELEASES:
            fence(slot, wave, site[SCOPE])
        time = release(slot, log, heads, wave)
    for lane in range(lanes):
        if event[MASK] >> lane & 1:
            address = event[ADDRESSES + lane]
            entry = ((address >> 2) + (address >> 16) * 40503) & len(released) - 1
            if site[KIND] == READ or site[FLAGS] & ACQUIRES:
                acquire(slot, wave, released[entry])
            if site[FLAGS] & (ACQUIRES | POLLS):
                note_acquired(slot, wave, address)
            if time > released[entry]:
                released[entry] = time


def _access(
    event: Table,
    sites: Table,
    regions: Table,
    cells: Table,
    slot: Table,
    log: Table,
    heads: Table,
    conflicts: Table,
    settings: Table,
    homes: Table,
) -> None:
    lanes, block_shift, clock_shift = settings[LANES], settings[BLOCK_SHIFT], settings[CLOCK_SHIFT]
    site = sites[event[SITE]]
    writes, size = site[KIND] == WRITE, site[SIZE]
    overwrites = writes and not site[FLAGS] & ATOMIC
    may_meet_sharers = writes or settings[HAS_ATOMICS] != 0
    stamp = slot[CLOCK] << clock_shift | event[BLOCK] << block_shift | event[SITE] << SITE_SHIFT
    blocks = (1 << clock_shift) - (1 << block_shift)
    since_barrier = slot[BARRIER_CLOCK] << clock_shift
    repeats = last_address = 0
    for lane in range(lanes):
        if homes[lane] < 0:
            continue
        address, value = event[ADDRESSES + lane], event[ADDRESSES + lanes + lane]
        repeats, last_address = (repeats + 1) * (address == last_address), address
        if repeats > 1 and size and not overwrites:  # a third lane that shares it adds nothing
            continue
        region, new = regions[homes[lane]], stamp | event[FIRST_THREAD] + lane
        plane, is_lds = region[CELLS], region[IS_LDS]
        first = region[FIRST_CELL] + (address - region[START] >> region[GRAIN])
        if overwrites:
            new |= _hashed(value) << THREAD_BITS
        for at in range(first, first + ((size or value) >> region[GRAIN])):
            write = _if_unordered(cells[at], new, since_barrier, blocks, is_lds)
            near = _if_unordered(cells[at + plane], new, since_barrier, blocks, is_lds)
            far = 0
            if near or may_meet_sharers:
                far = _if_unordered(cells[at + 2 * plane], new, since_barrier, blocks, is_lds)
            if write or ((near or far) and may_meet_sharers):
                for old in (write, near, far):
                    if not old or not (writes or sites[_site_of(old, block_shift), KIND] == WRITE):
                        continue
                    meeting = _meeting(old, new, address, sites, slot, log, heads, settings)
                    if meeting >= 0:
                        meeting = _refined(meeting, old, new, event, lane, near | far)
                        _note(conflicts, meeting, address, old, new, block_shift)
            if overwrites:
                cells[at] = new
            elif not near:
                cells[at + plane] = new
            elif not far or _apart(new ^ near, blocks, lanes) > _apart(far ^ near, blocks, lanes):
                cells[at + 2 * plane] = new


def _hashed(value: int) -> int:
    """Small integers all differ."""
    value ^= value >> 3 * HASH_BITS & 0xFFFFFFF
    return (value ^ value >> HASH_BITS ^ value >> 2 * HASH_BITS) & (1 << HASH_BITS) - 1


def _if_unordered(old: int, new: int, since_barrier: int, blocks: int, is_lds: int) -> int:
    """The old cell, or 0 if it is this thread's, from before a barrier, or another block's LDS."""
    if (old ^ new) & blocks:
        return 0 if is_lds else old
    return old if old >= since_barrier and (old ^ new) & THREAD else 0


def _apart(differing_bits: int, blocks: int, lanes: int) -> int:
    if differing_bits & blocks:
        return BLOCKS
    return WAVES if differing_bits & THREAD >= lanes else LANES_IN_STEP


def _site_of(cell: int, block_shift: int) -> int:
    return (cell & (1 << block_shift) - 1) >> SITE_SHIFT


def _meeting(
    old: int,
    new: int,
    address: int,
    sites: Table,
    slot: Table,
    log: Table,
    heads: Table,
    settings: Table,
) -> int:
    """How two accesses with no barrier between them race, or -1 if they do not."""
    lanes, block_shift, clock_shift = settings[LANES], settings[BLOCK_SHIFT], settings[CLOCK_SHIFT]
    one, other = sites[_site_of(old, block_shift)], sites[_site_of(new, block_shift)]
    blocks, clock = (1 << clock_shift) - (1 << block_shift), old >> clock_shift
    apart = _apart(old ^ new, blocks, lanes)
    # In global memory a volatile access goes with atomics: locks are often released that way.
    is_global = address >> 56 != WHOLE_LDS_ADDRESS >> 56
    fresh = ATOMIC | VOLATILE * is_global
    if one[FLAGS] & fresh and other[FLAGS] & fresh and (one[FLAGS] | other[FLAGS]) & ATOMIC:
        if apart != BLOCKS or (one[SCOPE] != BLOCK_SCOPE and other[SCOPE] != BLOCK_SCOPE):
            return -1
    elif _watches(one, other, is_global) or _watches(other, one, is_global):
        return -1
    if (
        apart == BLOCKS
        and one[FLAGS] & fresh
        and not other[FLAGS] & ATOMIC
        and has_acquired(slot, address)
    ):
        return -1
    wave, old_wave = (new & THREAD) // lanes, (old & THREAD) // lanes
    if is_known(slot, log, heads, wave, (old & blocks) >> block_shift, old_wave, clock):
        return -1
    return -1 if apart == LANES_IN_STEP and has_synced_wave(slot, wave, clock) else apart


def _watches(reader: Table, writer: Table, is_global: bool) -> bool:
    """A read that means to see another thread's flag change under it."""
    if reader[KIND] != READ or not writer[FLAGS] & (ATOMIC | VOLATILE):
        return False
    return bool(reader[FLAGS] & (ATOMIC | POLLS | GUESS | STEERS * is_global))


def _refined(meeting: int, old: int, new: int, event: Table, lane: int, readers: int) -> int:
    """Notices writes of one value, and lanes that write one place in one instruction."""
    differs, other = (old ^ new) >> THREAD_BITS, (old & THREAD) - event[FIRST_THREAD]
    may_be_one_event = meeting == LANES_IN_STEP and not differs >> HASH_BITS and other < lane
    if may_be_one_event and event[MASK] >> other & 1:
        is_same_place = event[ADDRESSES + other] == event[ADDRESSES + lane]
        meeting = ONE_INSTRUCTION if is_same_place else meeting
    # Two lanes that both add one to a counter write the same value, and lose an update.
    is_harmless = not differs & (1 << HASH_BITS) - 1 and not readers
    return meeting | SAME_VALUE if is_harmless else meeting


def _note(
    conflicts: Table, meeting: int, address: int, old: int, new: int, block_shift: int
) -> None:
    site_bits = (1 << block_shift) - (1 << SITE_SHIFT)
    key = ((old & site_bits) << 20 | (new & site_bits) >> 2) + meeting + 8
    for step in range(len(conflicts)):
        row = conflicts[(key % 1021 + step) % len(conflicts)]
        if not row[KEY]:
            row[KEY], row[ADDRESS], row[OLD_CELL], row[NEW_CELL] = key, address, old, new
        if row[KEY] == key:
            row[COUNT] += 1
            return
