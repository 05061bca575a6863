"""One call's use of a decoder: its padding, its growing cache, and the decoders kept for later."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lanewise.devices.interface import Device
from lanewise.models.llm.decoder import Decoder
from lanewise.models.llm.network import Network
from lanewise.results.errors import OutOfMemoryError
from lanewise.targets.rounding import round_up

GRANULE = 256  # tokens of capacity, so that calls of about one length share a decoder
ROOM_AHEAD = 1024  # tokens. A call that may make a great many usually stops long before.
MAX_SPARE_DECODERS = 4
MAX_SPARE_BYTES = 1 << 30  # of cache, though the latest decoder is kept whatever its size


class Decoders:
    """A call takes one for itself, so calls may overlap in several threads."""

    def __init__(self, device: Device, network: Network):
        self.device, self.network = device, network
        self._spare: list[Decoder] = []  # the latest last
        self._lock = threading.Lock()

    def take(self, batch: int, tokens: int) -> Decoder:
        """The capacity depends on nothing but `tokens`, so the same call gives the same bits."""
        capacity = round_up(tokens, GRANULE if tokens <= 2 * GRANULE else 4 * GRANULE)
        with self._lock:
            for decoder in self._spare:
                if (decoder.batch, decoder.capacity) == (batch, capacity):
                    self._spare.remove(decoder)
                    return decoder
            self._trim(keep=0)
        with torch.inference_mode(False), torch.no_grad():  # later calls may be outside that mode
            return Decoder(self.device, self.network, batch, capacity)

    def give_back(self, decoder: Decoder) -> None:
        with self._lock:
            self._spare.append(decoder)
            self._trim(keep=1)

    def clear(self) -> None:
        with self._lock:
            self._spare.clear()

    def _trim(self, keep: int) -> None:
        spare = self._spare
        while len(spare) > keep and (
            len(spare) > MAX_SPARE_DECODERS
            or sum(it.cache.nbytes for it in spare) > MAX_SPARE_BYTES
        ):
            del spare[0]


class Run:
    """Up to `new_tokens` after each row of `ids`. `mask` is on the host, and False at padding.

    `made` counts the tokens whose work is queued.
    """

    def __init__(self, decoders: Decoders, ids: Tensor, mask: Tensor, new_tokens: int):
        self.ids, self.mask, self.new_tokens, self.made = ids, mask, new_tokens, 0
        self.lengths: list[int] = mask.sum(1).tolist()
        self._decoders, self._longest = decoders, max(self.lengths)
        self._place = decoders.network.embedding.device
        self.decoder = self._take()

    def _take(self) -> Decoder:
        room = self.made + max(ROOM_AHEAD, self.made // 2)
        return self._decoders.take(len(self.ids), self._longest + min(self.new_tokens - 1, room))

    def start(self) -> None:
        prompts = self.ids.to(self._place)
        if not self.mask.all():
            padding_last = self.mask.argsort(dim=1, descending=True, stable=True)
            prompts = prompts.gather(1, padding_last[:, : self._longest].to(self._place))
        self.decoder.prefill(prompts, self.lengths)
        self.made = 1

    def advance(self) -> None:
        if self._longest + self.made > self.decoder.capacity:
            self._grow()
        self.decoder.step()
        self.made += 1

    def _grow(self) -> None:
        try:
            larger = self._take()
        except torch.OutOfMemoryError as error:
            raise OutOfMemoryError(
                f"{self._place} has no memory for a cache of over {self.decoder.capacity:,} tokens",
                fix="lower max_new_tokens, or generate fewer sequences at once",
            ) from error
        self.mark()()
        larger.continue_from(self.decoder)
        self.release()
        self.decoder = larger

    def mark(self) -> Callable[[], None]:
        """A function that waits for the work queued so far, and for none queued later."""
        if not self.decoder.on_gpu:
            return lambda: None
        event = torch.cuda.current_stream(self._place).record_event()
        wait: Callable[[], None] = event.synchronize
        return wait

    @property
    def looks_ahead(self) -> bool:
        """Whether to queue a step before knowing that it is needed, so that the GPU never waits."""
        return self.decoder.on_gpu and self.made < self.new_tokens

    def export_cache(self, cache: Any, tokens: int) -> None:
        """Fills one of transformers' with the prompts, padded as they came, and `tokens` more."""
        mask = torch.nn.functional.pad(self.mask, (0, tokens), value=True)
        places = (mask.cumsum(1) - 1).clamp(min=0).to(self._place)[None, :, None, :, None]
        for index, layer in enumerate(self.decoder.cache):
            cache.update(*layer.take_along_dim(places, dim=3), index)

    def release(self) -> None:
        self.mark()()  # its next user may be on another stream
        self._decoders.give_back(self.decoder)
