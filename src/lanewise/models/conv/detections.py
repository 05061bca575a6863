"""From a detector's output for one image to its boxes."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

LEAST_SCORE, MOST_OVERLAP = 0.25, 0.7
LEAST_SOFTMAX_SCORE = 0.7  # which comes out far surer than a sigmoid
MOST_CANDIDATES, MOST_DETECTIONS = 2048, 300


class Detections(NamedTuple):
    """The surest first. A box is its centre's x and y, its width and its height."""

    boxes: Tensor
    scores: Tensor
    classes: Tensor
    angles: Tensor

    def picked(self, which: Tensor | slice) -> Detections:
        return Detections(*(it[which] for it in self))

    def corners(self) -> Tensor:
        """[box][from the top left, clockwise][x, y]."""
        signs = self.boxes.new_tensor([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        spokes = torch.view_as_complex(signs * self.boxes[:, None, 2:] / 2)
        turned = spokes * torch.polar(torch.ones_like(self.angles), self.angles)[:, None]
        return self.boxes[:, None, :2] + torch.view_as_real(turned)


def likely(
    boxes: Tensor, scores: Tensor, classes: Tensor, angles: Tensor | None = None
) -> Detections:
    angles = torch.zeros_like(scores) if angles is None else angles
    everything = Detections(boxes.float(), scores.float(), classes.long(), angles.float())
    is_usable = (everything.scores > LEAST_SCORE) & everything.boxes.isfinite().all(1)
    best, order = everything.scores.where(is_usable, 0).sort(descending=True, stable=True)
    return everything.picked(order[: min(int(best.count_nonzero()), MOST_CANDIDATES)])


def of_anchors(output: Tensor, classes: int, is_turned: bool) -> Detections:
    """From [box, each class's score, anything else][anchor], where an angle comes last."""
    scores, best = output[4 : 4 + classes].max(0)
    return suppressed(likely(output[:4].T, scores, best, output[-1] if is_turned else None))


def of_rows(output: Tensor, is_turned: bool) -> Detections:
    """From a head that needs no suppression: [detection][box, score, class, anything else]."""
    first, second = output[:, :2].float(), output[:, 2:4].float()
    boxes = output[:, :4] if is_turned else torch.cat([(first + second) / 2, second - first], 1)
    return likely(boxes, output[:, 4], output[:, 5], output[:, -1] if is_turned else None)


def of_queries(logits: Tensor, boxes: Tensor, height: int, width: int, classes: int) -> Detections:
    """From a DETR, whose boxes are shares of the image. An extra class is the empty one."""
    chances = logits.float().sigmoid()
    if logits.shape[1] > classes:
        chances = logits.float().softmax(1)[:, :-1]
        chances = chances.where(chances > LEAST_SOFTMAX_SCORE, 0)
    return likely(boxes.float() * chances.new_tensor([width, height] * 2), *chances.max(1))


def suppressed(found: Detections) -> Detections:
    """Greedy non-maximum suppression within each class. Turned boxes count as their upright hulls.

    A box stays if no surer one that stays overlaps it. Applying that rule to all boxes at once
    settles one more link of the longest chain each time, so a few rounds reach the greedy answer.
    """
    corners = found.corners()
    low, high = corners.amin(1), corners.amax(1)
    sides = torch.minimum(high[:, None], high) - torch.maximum(low[:, None], low)
    shared, areas = sides.clamp_(min=0).prod(2), (high - low).prod(1)
    overlaps = shared > MOST_OVERLAP * (areas[:, None] + areas - shared)
    hides = (overlaps & (found.classes[:, None] == found.classes)).triu_(1)
    stays = torch.ones_like(found.scores, dtype=torch.bool)
    while not torch.equal(stays, still := ~(hides & stays[:, None]).any(0)):
        stays = still
    return found.picked(stays.nonzero()[:MOST_DETECTIONS, 0])
