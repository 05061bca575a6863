"""The changes that may suit any model."""

from lanewise.models.general.capture import Capture
from lanewise.models.general.handwritten import HandwrittenGelu, HandwrittenRmsNorm
from lanewise.models.general.operators import Attention, Linear, RmsNorm, Softmax

CAPTURE = Capture()
# GELU comes before Linear, which can then take it in.
CHANGES = HandwrittenRmsNorm(), HandwrittenGelu(), Attention(), Softmax(), RmsNorm(), Linear()
