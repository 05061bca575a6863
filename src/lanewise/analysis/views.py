"""Notices accesses that stay inside a tensor's storage, but leave every view of it that was passed.

A kernel may mean to, so it is a warning. More often a mask is missing, and the rest of the
storage hides that.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lanewise.results.findings import Finding, collapse
from lanewise.simulator.events import (
    ADDRESSES,
    BLOCK,
    FIRST_THREAD,
    MASK,
    SITE,
    LaunchView,
    Observer,
)
from lanewise.simulator.memory import Allocation
from lanewise.simulator.workers import Words

_VERBS = {"load": "read", "store": "write", "atomic": "atomic update"}


class ViewObserver:
    """It hears what another observer does, and passes that on."""

    def __init__(self, inner: Observer, storages: Sequence[Allocation]):
        self.wants_compilers_lds = inner.wants_compilers_lds
        self._inner, self._storages = inner, storages
        self._found: list[Finding] = []

    def begin(self, view: LaunchView) -> None:
        self._view = view
        sizes = [it.size_bytes * (it.kind in _VERBS) for it in view.plan.sites]
        self._sizes = np.array(sizes, np.uint64)
        self._inner.begin(view)

    def consume(self, events: Words) -> bool:
        lanes = np.arange(self._view.plan.target.wave_size, dtype=np.uint64)
        starts, sizes = events[:, ADDRESSES:][:, : len(lanes)], self._sizes[events[:, SITE], None]
        is_made = (events[:, MASK, None] >> lanes & np.uint64(1)).astype(bool) & (sizes > 0)
        ends = starts + sizes
        for storage in self._storages:
            strays = is_made & (starts >= storage.address) & (ends <= storage.end)
            for span in storage.views:
                strays &= (starts < span.start) | (ends > span.stop)
            rows = np.flatnonzero(strays.any(axis=1))
            for row in rows[np.unique(events[rows, SITE], return_index=True)[1]]:
                count = strays[events[:, SITE] == events[row, SITE]].sum()
                self._note(storage, events[row].tolist(), int(strays[row].argmax()), int(count))
        return self._inner.consume(events)

    def findings(self) -> tuple[Finding, ...]:
        return collapse(self._found)

    def _note(self, storage: Allocation, event: Sequence[int], lane: int, count: int) -> None:
        places, site = self._view.places, self._view.plan.sites[event[SITE]]
        address = event[ADDRESSES + lane]
        address = next((it.stop for it in storage.views if address in it), address)
        place = places.find(address, site)
        assert place
        message = (
            f"{_VERBS[site.kind]} of {place.element} is outside its view in {places.kernel}, "
            f"{places.block(event[BLOCK])}\n"
            f"by {places.thread(event[FIRST_THREAD] + lane)}; it belongs to the rest of the "
            f"tensor that {place.name} was sliced from"
        )
        fix = "check the mask and the strides; if this is meant, pass the whole tensor"
        found = Finding("outside-view", "warning", message, fix, places.kernel, count=count)
        self._found.append(found.at(site.where))
