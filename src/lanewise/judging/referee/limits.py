"""What a candidate may take, and what no GPU can beat."""

from __future__ import annotations

import math

import torch

from lanewise.judging.problems import host_memory_bytes
from lanewise.judging.processes.children import Limits
from lanewise.judging.referee.exam import Exam
from lanewise.judging.shrinking import SIMULATOR, Room
from lanewise.results.peaks import Peaks
from lanewise.results.verdicts import Terms

GIB = 1 << 30
TIMEOUT_S = 60
SIMULATING_S = 300  # more, for the largest problem that the simulator takes
MOST_OUTPUT_BYTES = 8 << 20
SIMULATED_BYTES, COMPILING_BYTES = 4 * GIB, 16 * GIB  # of the host's memory, beside the data
# Of a problem's bytes: on the simulator with their shadows, and on a GPU with the float64 answers.
SIMULATED_COPIES, GPU_COPIES = 16, 24
QUICKEST_KERNEL_US = 0.4


def limits_for(exam: Exam, terms: Terms) -> Limits:
    size_bytes, flops = exam.sample.bytes_moved, exam.sample.flops
    time_s, memory_bytes = TIMEOUT_S, COMPILING_BYTES + 2 * size_bytes
    if exam.place.gpu is None:
        time_s += round(SIMULATING_S * SIMULATOR.load(size_bytes, flops) / 10) * 10
        memory_bytes = SIMULATED_BYTES + SIMULATED_COPIES * size_bytes
    memory_bytes = min(memory_bytes, host_memory_bytes() * 3 // 4)
    chosen_bytes = terms.memory_gib and terms.memory_gib * GIB
    return Limits(terms.timeout_s or time_s, chosen_bytes or memory_bytes, MOST_OUTPUT_BYTES)


def gpu_room(index: int) -> Room:
    usable_bytes = torch.cuda.mem_get_info(index)[0] + torch.cuda.memory_reserved(index)
    return Room(f"the judge on gpu:{index}", usable_bytes // GPU_COPIES + 1)


def is_hoard(size_bytes: int, exam: Exam) -> bool:
    """Whether that is far more of a GPU's memory than an answer to the problem needs."""
    return size_bytes > 2 * GIB + 8 * exam.sample.bytes_moved


def floor_us(exam: Exam, peaks: Peaks) -> float:
    """Half the time of what the caches cannot hold. A user's reference may read to no end."""
    sample = exam.sample
    written = sum(math.prod(it.shape) for it in sample.outputs)
    size_bytes = sample.bytes_moved if exam.problem.spec else written
    return max(QUICKEST_KERNEL_US, (size_bytes - exam.place.cache_bytes) / peaks.dram_gbs / 2e3)
