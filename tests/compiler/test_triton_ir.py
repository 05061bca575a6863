"""A newer LLVM's spellings of floats, in the one that ours reads."""

import numpy as np
import pytest

from lanewise.compiler.triton.ir import readable
from lanewise.simulator.ir.parser import Dialect, Line


def bits_read(kind, literal):
    text = readable(f"  %1 = fmul {kind} %float.5, {literal}, !dbg !3", str, fuses=False)
    return Line(text, Dialect("", {})).instruction().operands[1].bits


@pytest.mark.parametrize(
    ("kind", "literal", "bits"),
    [
        ("float", "f0x3FB8AA3B", 0x3FB8AA3B),
        ("float", "0x3FF7154760000000", 0x3FB8AA3B),
        ("float", "-inf", 0xFF800000),
        ("float", "+qnan", 0x7FC00000),
        ("float", "-nan(0x3)", 0xFFC00003),
        ("float", "+snan(0x1)", 0x7F800001),
        ("double", "+inf", 0x7FF << 52),
        ("half", "0xH3C00", 0x3C00),
        ("half", "-0.000000e+00", 0x8000),
        ("bfloat", "1.000980e-01", 0x3DCD),
        ("bfloat", "f0x7F7F", 0x7F7F),
    ],
)
def test_each_spelling(kind, literal, bits):
    assert bits_read(kind, literal) == bits


@pytest.mark.parametrize(("kind", "size"), [("half", 2), ("float", 4), ("double", 8)])
def test_any_number_keeps_its_bits_in_decimal_and_in_hexadecimal(kind, size):
    words = np.frombuffer(np.random.default_rng(size).bytes(200 * size), f"u{size}")
    for bits, number in zip(words.tolist(), words.view(f"f{size}"), strict=True):
        assert bits_read(kind, f"f0x{bits:0{2 * size}X}") == bits
        if np.isfinite(number):
            assert bits_read(kind, np.format_float_scientific(number, min_digits=1)) == bits


def test_the_comment_on_a_constant_is_dropped():
    line = "  %1 = call i1 @llvm.is.fpclass.f32(float %0, /* (pinf zero) */ i32 608)"
    assert readable(line, str, fuses=False).endswith("(float %0, i32 608)")


def test_text_is_left_alone():
    line = '@format = constant [16 x i8] c"float 1.5 -inf\\0A\\00"'
    assert readable(line, str, fuses=True) == line
