"""A model that is called on one batch of images: a detector, a classifier, or anything else."""

from __future__ import annotations

import collections
import contextlib
import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from lanewise.measure.timer import Clock, time_together
from lanewise.models.conv import detections, pictures
from lanewise.models.conv.changes import has_filters
from lanewise.models.conv.detections import Detections
from lanewise.models.conv.pictures import Recipe
from lanewise.models.copies import sharing_copy
from lanewise.models.recording import recording_of
from lanewise.models.tensors import tensors_in
from lanewise.models.workloads import Workload
from lanewise.results.errors import InputError
from lanewise.results.models import Figure

SMALL_FLOPS = 10**10  # some seconds on the simulator
SMALLEST_SIDE = 64  # and the step between sizes, which suits any net's strides
TOP = 5
FRAME = 720, 1280, 3  # what is timed where there is no picture


def specialise(workload: Workload) -> Workload | None:
    images, file = _images_in(workload), workload.request.image
    if len(images) != 1 or not has_filters(workload.model):
        return None
    vision = Vision(**vars(workload))
    if file is None:
        return vision
    (image,) = images
    if image.shape[1] not in (1, 3):
        raise InputError(f"--image has 3 channels, and the model takes {image.shape[1]}")
    return vision.with_image(vision.recipe.prepared(vision.picture, image))


@dataclass(frozen=True)
class Vision(Workload):
    options: ClassVar = ("image",)

    @property
    def image(self) -> Tensor:
        return _images_in(self)[0]

    @functools.cached_property
    def picture(self) -> Tensor:
        if self.request.image:
            return pictures.read(self.request.image)
        return torch.randint(256, FRAME, dtype=torch.uint8, generator=torch.Generator())

    @functools.cached_property
    def recipe(self) -> Recipe:
        model, config = self.model, getattr(self.model, "config", None)
        if _is_yolo(model):
            return Recipe("letterbox" if _is_yolo_detector(model) else "crop", [0] * 3, [1] * 3, 1)
        settings = getattr(config or model, "pretrained_cfg", None) or _preprocessor_of(config)
        recipe = pictures.recipe_from(settings)
        return replace(recipe, fit="stretch") if "Detection" in type(model).__name__ else recipe

    def with_image(self, image: Tensor) -> Vision:
        own = self.image
        return self.with_inputs(lambda it: image if it is own else it)

    def small(self) -> Workload:
        return self._small

    def figures(self, model: nn.Module, clock: Clock) -> Sequence[Figure]:
        output = self.run(model)
        has_boxes = self._detections(output) is not None
        is_known = self.request.image or has_boxes or _class_scores(output) is not None
        if not is_known or self.image.shape[1] not in (1, 3):
            return ()
        stages = {
            "preprocessing": lambda: self.recipe.prepared(self.picture, self.image),
            "forward pass": lambda: self.run(model),
        }
        if has_boxes:
            stages["NMS"] = lambda: [self._detections(output, it) for it in range(len(self.image))]
        timings = zip(stages, time_together(list(stages.values()), clock), strict=True)
        return [Figure(name, timing.median_us, "us") for name, timing in timings]

    def show(self, model: nn.Module) -> Mapping[str, str]:
        if self.request.image is None:
            return {}
        if self.is_simulated and self.small() is not self:
            model = self.model
        output = self.run(model)
        if (found := self._detections(output)) is not None:
            return {self.heading("Detections", model): self._drawn(found, self.request.image)}
        if (scores := _class_scores(output)) is None:
            return {"Picture": "It was the model's input. The output is neither boxes nor classes."}
        are_chances = bool(scores.min() >= 0) and abs(float(scores.sum()) - 1) < 0.02
        best = (scores if are_chances else scores.softmax(0)).topk(min(TOP, len(scores)))
        ranked = zip(best.values.tolist(), best.indices.tolist(), strict=True)
        lines = [f"{chance:6.1%}  {self._name(kind)}" for chance, kind in ranked]
        return {self.heading("Top classes", model): "\n".join(lines)}

    @functools.cached_property
    def _small(self) -> Workload:
        """One image, and a smaller one if the model takes it."""
        flops, image = _flops(self), self.image
        if flops <= SMALL_FLOPS:
            return self
        batch, _, *sides = image.shape
        shrinking = min(1.0, SMALL_FLOPS * batch / flops) ** 0.5 / 2
        height, width = (
            min(it, max(1, int(it * shrinking / SMALLEST_SIDE)) * SMALLEST_SIDE) for it in sides
        )
        for part in image[:1, :, :height, :width], image[:1]:
            smaller = self.with_image(part.clone())
            with contextlib.suppress(Exception):  # the model's own refusal, of whatever kind
                _flops(smaller)
                return replace(smaller, model=sharing_copy(self.model))
        return self

    def _detections(self, output: Any, at: int = 0) -> Detections | None:
        if (boxes := getattr(output, "pred_boxes", None)) is not None:
            sizes = *self.image.shape[2:], len(self._names)
            return detections.of_queries(output.logits[at], boxes[at], *sizes)
        first = next(iter(tensors_in(output)), None)
        if not _is_yolo_detector(self.model) or first is None or first.ndim != 3:
            return None
        is_turned = type(self.model).__name__.startswith("OBB")
        if getattr(self.model, "end2end", False):
            return detections.of_rows(first[at], is_turned)
        return detections.of_anchors(first[at], len(self._names), is_turned)

    def _drawn(self, found: Detections, source: Path) -> str:
        sizes = self.picture.shape[:2]
        placing = torch.tensor(self.recipe.placing(sizes, self.image.shape[2:])).flip(0)
        limits = torch.tensor(sizes).flip(0)
        corners = (found.corners().cpu() - placing[:, 1]) * limits / placing[:, 0]
        corners = corners.clamp(min=0).minimum(limits - 1)
        kinds, scores = found.classes.tolist(), found.scores.tolist()
        outlines = [
            (points, kind, f"{self._name(kind)} {score:.2f}")
            for points, kind, score in zip(corners, kinds, scores, strict=True)
        ]
        file = (self.request.folder or Path()) / f"{source.stem}-detections.png"
        pictures.draw(self.picture, outlines, file)
        counts = collections.Counter(map(self._name, kinds)).most_common()
        told = ", ".join(f"{count} {name}" for name, count in counts) or "nothing found"
        return f"{told}\ndrawn in {file}"

    @property
    def _names(self) -> Mapping[int, str]:
        config = getattr(self.model, "config", None)
        names = getattr(self.model, "names", None) or getattr(config, "id2label", None)
        return dict(enumerate(names)) if isinstance(names, list | tuple) else names or {}

    def _name(self, kind: int) -> str:
        name = str(self._names.get(kind, kind))
        return f"class {name}" if name.isdigit() else name


def _images_in(workload: Workload) -> list[Tensor]:
    given = tensors_in((workload.args, workload.kwargs))
    return [it for it in given if it.ndim == 4 and it.is_floating_point() and it.numel()]


def _class_scores(output: Any) -> Tensor | None:
    """Of the first image."""
    firsts = tensors_in(getattr(output, "logits", output))[:1]
    return next((it[0].float() for it in firsts if it.ndim == 2 and it.numel()), None)


def _flops(workload: Workload) -> int:
    return sum(it.flops for it in recording_of(workload, sharing_copy(workload.model)).steps)


def _is_yolo(model: nn.Module) -> bool:
    return hasattr(model, "names") and isinstance(getattr(model, "stride", None), Tensor)


def _is_yolo_detector(model: Any) -> bool:
    return _is_yolo(model) and bool(model.stride.max() > 1)


def _preprocessor_of(config: Any) -> Mapping[str, Any]:
    """Its settings alone, which run no code. A model from a bare config has none."""
    if not (name := getattr(config, "name_or_path", None)):
        return {}
    from transformers import ImageProcessingMixin

    try:
        return ImageProcessingMixin.get_image_processor_dict(name)[0]
    except (OSError, ValueError):
        return {}
