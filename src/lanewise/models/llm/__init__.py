"""`generate` for Llama, Mistral, Qwen2 and Qwen3, on kernels of our own."""

from lanewise.models.llm.change import FusedDecoding
from lanewise.models.llm.workload import specialise

__all__ = ["CHANGES", "specialise"]

CHANGES = (FusedDecoding(),)
