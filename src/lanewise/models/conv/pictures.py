"""From a picture's file to a net's input, and from boxes to a picture."""

from __future__ import annotations

import colorsys
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy
import torch
from torch import Tensor
from torch.nn import functional

from lanewise.judging.python_files import headline
from lanewise.results.errors import InputError, UnsupportedError

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LETTERBOX_GREY = 114


@dataclass(frozen=True)
class Recipe:
    """How a net was shown its pictures. `share` of the shorter side is what a crop keeps."""

    fit: Literal["crop", "letterbox", "stretch"] = "crop"
    mean: Sequence[float] = IMAGENET_MEAN
    deviation: Sequence[float] = IMAGENET_DEVIATION
    share: float = 0.875
    is_cubic: bool = False

    def placing(self, picture: Sequence[int], frame: Sequence[int]) -> list[tuple[int, int]]:
        """Down and across: the size that the picture gets, and where in the frame it starts."""
        ratios = [theirs / mine for mine, theirs in zip(picture, frame, strict=True)]
        if self.fit != "stretch":
            ratios = [max(ratios) / self.share if self.fit == "crop" else min(ratios)] * 2
        sizes = [max(1, round(it * ratio)) for it, ratio in zip(picture, ratios, strict=True)]
        return [(size, int((room - size) / 2)) for size, room in zip(sizes, frame, strict=True)]

    def prepared(self, picture: Tensor, like: Tensor) -> Tensor:
        """Rows of RGB bytes on the host become a batch like that one, by way of its device."""
        batch, channels, *frame = like.shape
        (height, top), (width, left) = self.placing(picture.shape[:2], frame)
        image = picture.to(like.device).permute(2, 0, 1)[None].float()
        image = functional.interpolate(
            image if channels == 3 else image.mean(1, keepdim=True),
            (height, width),
            mode="bicubic" if self.is_cubic else "bilinear",
            antialias=self.fit != "letterbox",
        )
        margins = left, frame[1] - width - left, top, frame[0] - height - top  # negative ones crop
        image = functional.pad(image.clamp_(0, 255), margins, value=LETTERBOX_GREY)
        mean, deviation = 255 * image.new_tensor([self.mean, self.deviation])[:, :channels]
        image = (image - mean[:, None, None]) / deviation[:, None, None]
        return torch.empty_like(like).copy_(image.expand(batch, -1, -1, -1))


def recipe_from(settings: Mapping[str, Any]) -> Recipe:
    """From a preprocessor's config of Hugging Face's, or a `pretrained_cfg` of timm's."""

    def channels(names: Sequence[str], usual: Sequence[float]) -> Sequence[float]:
        value = next((settings[it] for it in names if settings.get(it)), usual)
        return (list(value) * 3 if isinstance(value, Sequence) else [value] * 3)[:3]

    def side(name: str) -> int | None:
        value = settings.get(name)
        sides = value.values() if isinstance(value, Mapping) else [value]
        return min((it for it in sides if isinstance(it, int) and it > 0), default=None)

    share, size, crop = settings.get("crop_pct"), side("size"), side("crop_size")
    if size and crop and settings.get("do_center_crop", True):
        share = share or crop / size
    return Recipe(
        fit="stretch" if size and not share else "crop",
        mean=channels(("image_mean", "mean"), IMAGENET_MEAN),
        deviation=channels(("image_std", "std"), IMAGENET_DEVIATION),
        share=share or Recipe.share,
        is_cubic=settings.get("resample") == 3 or settings.get("interpolation") == "bicubic",
    )


def read(file: Path) -> Tensor:
    """Upright, as rows of RGB bytes. Pillow's limit on the number of pixels holds."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise UnsupportedError("--image needs Pillow: pip install pillow") from error
    try:
        too_large = warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning)
        with too_large, Image.open(file) as opened:
            upright = ImageOps.exif_transpose(opened)
            if upright.mode.startswith("I"):  # of 16 bits, which `convert` would clip
                upright = Image.fromarray(
                    (numpy.asarray(upright) >> 8).clip(0, 255).astype("uint8")
                )
            return torch.from_numpy(numpy.array(upright.convert("RGB")))
    except Exception as error:  # each format's reader has errors of its own
        raise InputError(f"cannot read the picture {file}: {headline(error)}") from error


def draw(picture: Tensor, outlines: Sequence[tuple[Tensor, int, str]], file: Path) -> None:
    """An outline is its corners as x and y, the class that colours it, and its label."""
    from PIL import Image, ImageDraw, ImageFont

    image = Image.fromarray(picture.numpy())
    pen, thickness = ImageDraw.Draw(image), max(2, max(image.size) // 400)
    font = ImageFont.load_default(6 * thickness + 2)
    for corners, kind, label in reversed(outlines):  # the surest on top
        hue = kind * 0.618 % 1  # the golden ratio keeps neighbours apart
        colour = tuple(round(255 * it) for it in colorsys.hsv_to_rgb(hue, 0.85, 0.7))
        points = [(x, y) for x, y in corners.tolist()]
        pen.line([*points, *points[:2]], colour, thickness, "curve")
        pen.rectangle(pen.textbbox(points[0], f" {label} ", font), colour)
        pen.text(points[0], f" {label} ", "white", font)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        image.save(file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from error
