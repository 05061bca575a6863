"""The Hopper kernels: how they are planned and built anywhere, and any tiling's answer on a GPU."""

import math
from random import Random

import pytest
import torch

from lanewise.compiler.isa.nvidia import find_tool, run_tool
from lanewise.compiler.vendor.kernels import build_kernels
from lanewise.devices.selection import open_gpu
from lanewise.operators.attention import hopper as attention
from lanewise.operators.attention import hopper_tilings as attention_tilings
from lanewise.operators.attention.problem import Problem as Attention
from lanewise.operators.attention.problem import Strides
from lanewise.operators.chips import Chip, chip_of
from lanewise.operators.divisors import divisors
from lanewise.operators.matmul import hopper as matmul
from lanewise.operators.matmul import hopper_tilings as matmul_tilings
from lanewise.operators.matmul.problem import Matrix
from lanewise.operators.matmul.problem import Problem as Matmul
from lanewise.targets.rounding import round_up

H100 = Chip("h100", "h100", "sm_90", 32, 132, 232_448, 50 << 20)
CLUSTERS = (0, 132, 66, 39, 30, 22, 17, 15, 15)
DTYPES = ("float16", "bfloat16")


def size(random, largest):
    return int(largest ** random.random())


def draw_matmul(random, largest):
    batch = random.choice([1, 1, 3])
    m, n, k = (size(random, each) for each in largest)
    n = random.choice([n, round_up(n, 8), round_up(n, 8)])

    def matrix(lines):
        along_k, is_batched = random.random() < 0.5, batch > 1 and random.random() < 0.7
        leading = round_up(k if along_k else lines, 8)
        strides = (leading, 1) if along_k else (1, leading)
        return Matrix(is_batched * leading * (lines if along_k else k), *strides, is_aligned=True)

    epilogue = random.choice([(False, 0), (True, 0), (True, 1)])
    return Matmul(0, random.choice(DTYPES), batch, m, n, k, matrix(m), matrix(n), *epilogue)


def draw_attention(random, largest):
    batch, kv_heads, group = size(random, 40), size(random, 9), random.choice([1, 1, 2, 3, 8])
    q_length, kv_length, width = size(random, largest), size(random, largest), random.randint(1, 32)
    heads, head_size = kv_heads * group, 8 * width
    q = Strides(heads * q_length * head_size, q_length * head_size, head_size)
    kv = Strides(kv_heads * kv_length * head_size, head_size, kv_heads * head_size)
    sizes = batch, heads, kv_heads, q_length, kv_length, head_size
    causal = random.random() < 0.6
    return Attention(0, random.choice(DTYPES), *sizes, q, kv, kv, causal, head_size**-0.5)


def test_every_tiling_of_matmul_on_offer_fits_the_chip_and_covers_the_product():
    random = Random(0)
    for _ in range(200):
        problem = draw_matmul(random, (1 << 24, 1 << 17, 1 << 17))
        tilings = matmul_tilings.offered(problem, H100, CLUSTERS)
        assert tilings, problem
        for tiling in tilings:
            work = matmul_tilings.cut(tiling, problem, H100, CLUSTERS)
            rows, columns = (problem.n, problem.m) if tiling.swapped else (problem.m, problem.n)
            assert work.down * tiling.down * tiling.rows >= rows
            assert work.across * tiling.across * tiling.columns >= columns
            assert work.stages >= 2 and work.lds_bytes <= H100.max_lds_bytes
            assert tiling.splits <= math.ceil(problem.k / 64)
            assert problem.n % 8 == 0 or work.ending == matmul_tilings.GATHERED


def test_no_cluster_is_offered_that_the_chip_cannot_hold():
    random, only_pairs = Random(1), (0, 14, 7, 0, 0, 0, 0, 0, 0)
    for _ in range(30):
        for it in matmul_tilings.offered(draw_matmul(random, [8192] * 3), H100, only_pairs):
            assert it.down * it.across * it.splits <= 2


def test_few_outputs_split_their_work_and_many_do_not():
    def first_of_matmul(m, n, k):
        along_k = Matrix(0, k, 1, is_aligned=True)
        problem = Matmul(0, "bfloat16", 1, m, n, k, along_k, along_k)
        return matmul_tilings.offered(problem, H100, CLUSTERS)[0]

    def first_of_attention(batch, q_length):
        strides = [Strides(0, 0, 128)] * 3
        problem = Attention(0, "bfloat16", batch, 32, 8, q_length, 9000, 128, *strides, False, 1.0)
        return attention_tilings.offered(problem, H100)[0]

    assert first_of_matmul(64, 256, 30_000).splits > 1 == first_of_matmul(5000, 5000, 900).splits
    assert first_of_attention(1, 1).splits > 1 == first_of_attention(4, 9000).splits


def test_a_single_wave_needs_no_cluster_unless_its_rows_straddle_lines():
    def sharers(k):
        along_k = Matrix(0, k, 1, is_aligned=True)
        problem = Matmul(0, "bfloat16", 1, 512, 2048, k, along_k, along_k)
        first = matmul_tilings.offered(problem, H100, CLUSTERS)[0]
        return first.down * first.across

    assert sharers(1024) == 1 < sharers(1032)


def test_a_divisor_divides_exactly_below_two_to_the_31():
    random = Random(3)
    for value in [1, 2, 3, 2**30, 2**31 - 1, *(size(random, 2**31) for _ in range(500))]:
        _, factor, shift = divisors(value)
        last_multiple = (2**31 - 1) // value * value
        for dividend in (0, value - 1, value, last_multiple - 1, last_multiple, 2**31 - 1):
            assert factor < 2**32 and dividend * factor >> shift == dividend // value


def test_packed_heads_share_their_keys_and_cover_every_query():
    random = Random(2)
    for _ in range(300):
        problem, rows = draw_attention(random, 5000), random.choice([64, 128, 192])
        packing = attention_tilings.pack(problem, rows)
        assert packing.heads * packing.queries <= rows and problem.group % packing.heads == 0
        assert packing.strands * packing.heads == problem.batch * problem.heads
        assert 0 <= packing.strand_tiles * packing.queries - problem.q_length < packing.queries


@pytest.mark.parametrize(
    ("kernel", "instances"),
    [
        (
            matmul.KERNEL,
            [
                "matmul<BFloat16, 128, 256, 1, false, true, false, true, 0>",
                "matmul<__half, 192, 160, 1, true, false, true, false, 0>",
                "matmul<__half, 256, 128, 2, true, true, true, true, 1>",
            ],
        ),
        (
            attention.KERNEL,
            [
                "attention<BFloat16, 128, 128, 128, 2, 5, true, 1, false>",
                "attention<__half, 64, 192, 128, 2, 8, false, 1, false>",
                "attention<BFloat16, 256, 128, 80, 1, 4, false, 1, true>",
            ],
        ),
    ],
    ids=["matmul", "attention"],
)
def test_the_largest_tiles_stay_in_registers_and_keep_wgmma_asynchronous(kernel, instances):
    if not (nvdisasm := find_tool("nvdisasm")):
        pytest.skip("needs nvdisasm")
    code, _ = build_kernels(kernel.unit, "nvidia", "sm_90", instances)
    listing = run_tool(nvdisasm, "-c", code)
    assert "HGMMA" in listing and " STL" not in listing
    # If ptxas cannot prove that they are independent, it waits after every one.
    assert listing.count("WARPGROUP.DEPBAR") < listing.count("HGMMA") / 3


@pytest.fixture
def hopper():
    device = open_gpu(0)
    if "hopper" not in chip_of(device).features:
        pytest.skip("needs a Hopper GPU")
    return device


def among_nans(shape, strides, dtype):
    """A view to fill, and all that it lies in."""
    span = 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    memory = torch.full((span + 512,), torch.nan, dtype=getattr(torch, dtype), device="cuda")
    return memory.as_strided(shape, strides, 256), memory


def dense_output(shape, dtype):
    return among_nans(shape, torch.empty(shape, device="meta").stride(), dtype)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(48))
def test_any_tiling_of_matmul_is_exact_on_small_integers(seed, hopper):
    random, largest = Random(seed), [(600, 600, 2000), (40_000, 3000, 300)][seed % 2]
    problem = draw_matmul(random, largest)
    while seed % 2 and problem.m * problem.n < 4_000_000:  # so that a block takes several tiles
        problem = draw_matmul(random, largest)

    def operand(matrix, lines):
        shape = problem.batch if matrix.batch_stride else 1, lines, problem.k
        strides = matrix.batch_stride, matrix.line_stride, matrix.k_stride
        return among_nans(shape, strides, problem.dtype)[0].random_(-3, 4)

    a, b = operand(problem.a, problem.m), operand(problem.b, problem.n)
    bias = among_nans([problem.n], [1], problem.dtype)[0].random_(-9, 10)
    truth = a.double() @ b.double().mT + bias * problem.has_bias
    truth = (truth.relu() if problem.activation else truth).to(a.dtype)

    every = matmul_tilings.every_tiling()
    work = matmul_tilings.cut(every, problem, chip_of(hopper), matmul.resident_clusters(hopper))
    for ending in set(work.ending[work.is_possible].tolist()):
        at = random.choice((work.is_possible & (work.ending == ending)).nonzero()[0].tolist())
        tiling = matmul_tilings.Tiling(*(field[at].item() for field in every))
        out, memory = dense_output((problem.batch, problem.m, problem.n), problem.dtype)
        matmul.plan_tiling(hopper, problem, tiling)(*(it.data_ptr() for it in (a, b, bias, out)))
        assert (out == truth).all(), (problem, tiling)
        assert memory.isnan().sum() == 512, (problem, tiling)


@pytest.mark.gpu
@pytest.mark.parametrize("seed", range(48))
def test_any_tiling_of_attention_is_right_and_gives_the_same_bits_again(seed, hopper):
    random = Random(seed)
    problem = draw_attention(random, 1500)
    while problem.batch * problem.heads * problem.q_length * problem.kv_length > 10**8:
        problem = draw_attention(random, 1500)
    q_shape = problem.batch, problem.heads, problem.q_length, problem.head_size
    kv_shape = problem.batch, problem.kv_heads, problem.kv_length, problem.head_size
    q, k, v = (
        among_nans(shape, (*strides, 1), problem.dtype)[0].normal_()
        for shape, strides in ((q_shape, problem.q), (kv_shape, problem.k), (kv_shape, problem.v))
    )
    q *= random.choice([1, 1, 8])  # scores that outgrow their offset

    keys, values = (it.double().repeat_interleave(problem.group, 1) for it in (k, v))
    scores = q.double() @ keys.mT * problem.scale
    if problem.causal:
        seen = torch.ones_like(scores, dtype=torch.bool).tril(problem.kv_length - problem.q_length)
        scores.masked_fill_(~seen, -torch.inf)
    weights = scores.softmax(-1).nan_to_num()
    allowed = 1.5 * torch.finfo(q.dtype).eps * (weights @ values.abs()) + 1e-6

    fitting = (it for most, it in attention_tilings.TILINGS.items() if problem.head_size <= most)
    whole = random.choice(next(fitting))
    for tiling in whole, whole._replace(splits=random.randint(2, 16)):
        launch = attention.plan_tiling(hopper, problem, tiling)
        outputs = [dense_output(q_shape, problem.dtype) for _ in range(4)]
        for out, memory in outputs:
            launch(*(it.data_ptr() for it in (q, k, v, out)))
            assert torch.equal(out, outputs[0][0]) and memory.isnan().sum() == 512, (
                problem,
                tiling,
            )
        assert ((out - weights @ values).abs() <= allowed).all(), (problem, tiling)
