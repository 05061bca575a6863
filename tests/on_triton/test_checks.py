"""Each bug is found at its Python line, and its repaired twin has no finding."""

import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton_running import empty, faultless, line_in, random, watched

import lanewise as lw
from lanewise.devices import storages
from lanewise.devices.sim import SimulatedDevice
from lanewise.devices.triton import simulating
from lanewise.targets import load_target

pytestmark = pytest.mark.triton


def only_finding(report, kind, kernel, marker, severity="error"):
    (finding,) = report.findings
    assert (finding.kind, finding.severity) == (kind, severity), finding
    assert (finding.file, finding.line) == (__file__, line_in(kernel, marker)), finding
    assert finding.kernel == kernel.__name__
    return finding


@triton.jit
def copy(source, target, reads, writes, BLOCK: tl.constexpr = 128):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + at, mask=at < reads, other=0.0)
    tl.store(target + at, values, mask=at < writes)


@pytest.mark.parametrize("chip", ["gfx1201", "gfx942"])
def test_a_wrong_mask(chip):
    x, y = random(200), empty(200)
    with faultless(chip):
        copy[(2,)](x, y, 200, 200)
    with watched(chip) as report:
        copy[(2,)](x, y, 201, 200)
    finding = only_finding(report, "out-of-bounds", copy, "tl.load")
    assert "read of source[200] in copy, program 1" in finding.message and "mask" in finding.fix
    with watched(chip) as report:
        copy[(2,)](x, y, 200, 255)
    assert "write of target[200]" in only_finding(report, "out-of-bounds", copy, "tl.store").message


def test_a_view_is_named_from_its_own_start_and_bounded_by_its_storage():
    with watched() as report:
        copy[(1,)](random(200)[100:], empty(200), 101, 100)
    assert "source[100]" in only_finding(report, "out-of-bounds", copy, "tl.load").message


def test_leaving_a_view_but_not_its_storage_is_a_warning():
    both = torch.zeros(400)
    with faultless():
        copy[(2,)](both[:200], both[200:], 200, 200)
    with watched() as report:
        copy[(2,)](random(200), both[:150], 200, 200)
    finding = only_finding(report, "outside-view", copy, "tl.store", "warning")
    assert "write of target[150]" in finding.message and finding.count == 50


def test_without_a_watcher_an_error_raises():
    with simulating(SimulatedDevice(load_target("gfx1201"))), pytest.raises(lw.KernelError):
        copy[(2,)](random(200), empty(200), 201, 200)


def test_reading_what_nothing_has_written():
    x, y = empty(200), empty(200)
    x[::2] = 1
    storages.written(x[::2])
    with watched() as report:
        copy[(2,)](x, y, 200, 200)
    finding = only_finding(report, "uninitialized", copy, "tl.load")
    assert "source[1]" in finding.message and "torch.empty" in finding.fix


def test_what_a_kernel_has_written_is_defined_and_the_rest_is_not():
    x, y, z = random(200), empty(200), empty(200)
    with faultless():
        copy[(2,)](x, y, 200, 150)
        copy[(2,)](y, z, 150, 200)
        copy[(2,)](y, z, 200, 150)  # read, and thrown away
    with watched() as report:
        copy[(2,)](y, z, 200, 200)
    assert "source[150]" in only_finding(report, "uninitialized", copy, "tl.load").message


def test_a_hip_kernel_defines_a_tensor_too():
    x = empty(200)
    fill = lw.compile("__global__ void fill(float* x) { x[threadIdx.x] = 1; }", device="sim").fill
    with faultless():
        fill[1, 200](x)
        copy[(2,)](x, empty(200), 200, 200)


@triton.jit
def dot_then_sum(a, b, out, rows):
    at = tl.arange(0, 32)
    tile = at[:, None] * 32 + at[None, :]
    left = tl.load(a + tile)
    product = tl.dot(left, tl.load(b + tile))
    tl.store(out, tl.sum(tl.where(at[:, None] < rows, product, 0.0)))


@pytest.mark.parametrize("chip", ["gfx1201", "gfx942"])
def test_an_unwritten_row_is_followed_through_lds_a_dot_and_a_reduction(chip):
    a, b = empty(32, 32, dtype=torch.half), random(32, 32, dtype=torch.half)
    a[:21] = 1
    storages.written(a[:21])
    with faultless(chip):
        dot_then_sum[(1,)](a, b, empty(1), 21)
    with watched(chip) as report:
        dot_then_sum[(1,)](a, b, empty(1), 22)
    only_finding(report, "uninitialized", dot_then_sum, "left = ")


@triton.jit
def row_starts(x, out, rows, stride, WIDE: tl.constexpr):
    row = tl.load(rows + tl.program_id(0))
    if WIDE:
        row = row.to(tl.int64)
    tl.store(out + tl.program_id(0), tl.load(x + row * stride))


@pytest.mark.parametrize(("row", "kind"), [(2**15 + 1, "out-of-bounds"), (2**16 + 1, "overflow")])
def test_an_offset_that_overflows_to_below_zero_or_back_inside(row, kind):
    x = torch.empty(2**32 + 2**17, dtype=torch.int8)  # only the pages that are touched take memory
    x[row * 2**16] = 7
    rows, out = torch.tensor([0, row], dtype=torch.int32), empty(2, dtype=torch.int8)
    with faultless():
        row_starts[(2,)](x, out, rows, 2**16, WIDE=True)
    assert out[1] == 7
    with watched() as report:
        row_starts[(2,)](x, out, rows, 2**16, WIDE=False)
    finding = only_finding(report, kind, row_starts, "tl.store")
    assert f"{row * 2**16:,}" in finding.message and "tl.int64" in finding.fix


def test_an_offset_whose_bytes_wrap_back_into_a_small_tensor():
    with watched() as report:
        row_starts[(1,)](random(64), empty(1), torch.tensor([1]).int(), 2**30, WIDE=False)
    only_finding(report, "out-of-bounds", row_starts, "tl.store")


@triton.jit
def hinted(x, out, starts):
    start = tl.multiple_of(tl.load(starts), 16)
    tl.store(out + tl.arange(0, 512), tl.load(x + start + tl.arange(0, 512)))


def test_a_false_hint_of_alignment():
    with faultless():
        hinted[(1,)](random(600), empty(512), torch.tensor([16]).int())
    with watched() as report:
        hinted[(1,)](random(600), empty(512), torch.tensor([3]).int())
    only_finding(report, "misaligned", hinted, "tl.store")


@triton.jit
def if_not_negative(x, out, flags):
    at = tl.arange(0, 128)
    flag = tl.load(flags + at)
    first = tl.load(x + at * 0, mask=flag >= 0) + tl.load(x + at * 0, mask=flag & 1 == 0)
    tl.store(out + at, first)


def test_a_mask_that_the_optimiser_may_fold_into_its_offset():
    flags, out = torch.arange(-64, 64).int(), empty(128)
    with faultless():
        if_not_negative[(1,)](torch.ones(1), out, flags)
    assert torch.equal(out, (flags >= 0).float() + (flags % 2 == 0))


@triton.jit
def total(x, out, ATOMIC: tl.constexpr):
    part = tl.sum(tl.load(x + tl.program_id(0) * 256 + tl.arange(0, 256)))
    if ATOMIC:
        tl.atomic_add(out, part)
    else:
        tl.store(out, part)


def test_two_programs_write_one_element():
    with faultless():
        total[(4,)](random(1024), torch.zeros(1), ATOMIC=True)
    with watched() as report:
        total[(4,)](random(1024), torch.zeros(1), ATOMIC=False)
    finding = only_finding(report, "race", total, "tl.store")
    assert "out[0]" in finding.message and "of program 1" in finding.message
    assert "tl.atomic_add" in finding.fix


@triton.jit
def reverse(x, staged, out, BARRIER: tl.constexpr):
    at = tl.arange(0, 256)
    tl.store(staged + at, tl.load(x + at))
    if BARRIER:
        tl.debug_barrier()
    backwards = tl.load(staged + 255 - at)
    tl.store(out + at, backwards)


@pytest.mark.parametrize("chip", ["gfx1201", "gfx942"])
def test_a_store_then_a_load_with_no_barrier(chip):
    x, out = random(256), empty(256)
    with faultless(chip):
        reverse[(1,)](x, empty(256), out, BARRIER=True)
    assert torch.equal(out, x.flip(0))
    with watched(chip) as report:
        reverse[(1,)](x, empty(256), out, BARRIER=False)
    finding = only_finding(report, "race", reverse, "backwards = ")
    assert f"tl.debug_barrier() after line {line_in(reverse, 'store(staged')}" in finding.fix


@triton.jit
def accumulate(x, counts, turns, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    for _ in range(turns):
        tl.store(x + at, tl.load(x + at, volatile=True) + 1)
    tl.store(counts + tl.program_id(0), tl.load(counts + tl.program_id(0)) + 1)


@pytest.mark.parametrize(("chip", "block"), [("gfx1201", 8), ("gfx942", 128)])
def test_the_copies_of_a_tile_smaller_than_its_threads_do_not_race(chip, block):
    x, counts = torch.zeros(3 * block), torch.zeros(3)
    with faultless(chip):
        accumulate[(3,)](x, counts, 5, block)
    assert x.unique().tolist() == [5] and counts.unique().tolist() == [1]


@triton.jit
def squash_first(x, out, BLOCK: tl.constexpr):
    first = tl.load(x)
    tl.store(x + tl.arange(0, BLOCK), tl.load(x + tl.arange(0, BLOCK)) * 2)
    tl.store(out + tl.arange(0, BLOCK), libdevice.tanh(first))


def test_a_scalar_that_is_overwritten_matters_only_to_the_waves_that_use_it():
    with faultless():
        squash_first[(1,)](random(8), empty(8), 8)
    with watched() as report:
        squash_first[(1,)](random(256), empty(256), 256)
    only_finding(report, "race", squash_first, "store(x")


@triton.jit
def append(length, out):
    start = tl.load(length)
    tl.store(length, start + 256)
    tl.store(out + start + tl.arange(0, 256), 1.0)


def test_a_scalar_that_all_waves_read_and_one_then_writes_is_a_warning_with_the_usual_result():
    length, out = torch.zeros(1, dtype=torch.int32), torch.zeros(512)
    with watched() as report:
        append[(1,)](length, out)
    assert out.tolist() == [1] * 256 + [0] * 256
    if report.findings:  # a newer Triton may put a barrier there itself
        only_finding(report, "race", append, "store(length", "warning")


@triton.jit
def locked_sum(x, out, lock):
    at = tl.arange(0, 256)
    part = tl.load(x + tl.program_id(0) * 256 + at)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(out + at, tl.load(out + at) + part)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@pytest.mark.parametrize("chip", ["gfx1100", "gfx942"])
def test_a_lock_orders_programs(chip):
    x, out = random(5, 256), torch.zeros(256)
    with faultless(chip):
        locked_sum[(5,)](x, out, torch.zeros(1, dtype=torch.int32))
    torch.testing.assert_close(out, x.sum(0))
    with watched(chip) as report:
        locked_sum[(5,)](x, out, torch.ones(1, dtype=torch.int32))
    only_finding(report, "deadlock", locked_sum, "while")


@triton.jit(debug=True)
def talkative(x, limit):
    value = tl.load(x)
    tl.device_print("value", value)
    tl.device_assert(limit > 1, "the first")
    tl.device_assert(value < limit, "it's too large")


def test_printing_and_asserting(capsys):
    with watched() as report:
        talkative[(1,)](torch.tensor([2.5]), 2, num_warps=1)
    assert "pid (0, 0, 0) idx () value: 2.500000" in capsys.readouterr().out
    assert "`it's too large`" in only_finding(report, "assertion", talkative, "large").message


@triton.jit
def assembled(x):
    value = tl.load(x)
    value = tl.inline_asm_elementwise("v_bfrev_b32 $0, $1", "=v,v", [value], tl.int32, True, 1)
    tl.store(x, value)


def test_what_the_simulator_lacks_is_named_with_its_line():
    with watched(), pytest.raises(lw.UnsupportedError, match="v_bfrev_b32") as error:
        assembled[(1,)](torch.zeros(1, dtype=torch.int32))
    assert str(error.value.where) == f"{__file__}:{line_in(assembled, 'bfrev')}"
