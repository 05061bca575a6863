"""Convolutional nets: a traced graph of operators, run as a few fused launches."""

from lanewise.models.conv.changes import Convolutions
from lanewise.models.conv.vision import specialise
from lanewise.models.conv.yolo import load

CHANGES = (Convolutions(),)

__all__ = ["CHANGES", "load", "specialise"]
