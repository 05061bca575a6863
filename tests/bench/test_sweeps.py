import random

import pytest

from lanewise.judging.problems import load_problem
from lanewise.judging.sweeps import Sweep, cases_of, parse_setting, parse_shapes
from lanewise.operators.spec import Case, load_operator
from lanewise.results.errors import InputError


def swept(name, simulated=True, **words):
    return cases_of(load_problem(name), Sweep(**words), simulated)


def test_shapes_and_types_multiply():
    cases = swept("sum", shapes=("2^4", "1_000", "2**4"), dtypes=("bf16,torch.float32",))
    assert cases == [Case((n,), dtype) for dtype in ("bfloat16", "float32") for n in (16, 1000)]


def test_ranges_double_and_advance_together():
    matmul = load_operator("matmul")
    assert parse_shapes("[3..13, 2^3..32, 7]", matmul) == [(3, 8, 7), (6, 16, 7), (12, 32, 7)]
    assert parse_shapes("2^14x2^14x2^14", matmul) == [(16384,) * 3]


def test_settings_are_sizes_or_options():
    length = load_operator("attention").dimensions[2]
    cases = swept("attention", shapes=("1x2x3x64",), settings=(f"{length}=5,9", "causal=true,0"))
    found = [(it.shape[2], it.keywords["causal"]) for it in cases]
    assert found == [(5, True), (5, False), (9, True), (9, False)]


def test_a_sample_is_the_operators():
    assert swept("attention", sample=3) == load_operator("attention").sample(3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"shapes": ("-5,1,1",)}, "not a shape"),
        ({"shapes": ("8..4,1,1",)}, "rising ranges"),
        ({"shapes": ("0,1,1",)}, r"from 1 to 2\^40"),
        ({"shapes": ("1..4,1..8,1",)}, "differ in length"),
        ({"settings": ("size=3",)}, "has no 'size' to set"),
        ({"settings": ("size",)}, "not NAME=VALUE"),
    ],
)
def test_refusals(words, message):
    with pytest.raises(InputError, match=message):
        swept("matmul", **words)


def test_a_sweep_has_a_limit():
    with pytest.raises(InputError, match="the limit is 1,000"):
        swept("add", shapes=("1..2^39",), settings=("n=1..2^39",))


def test_any_text_is_a_value_or_a_clear_error():
    rng, add, accepted = random.Random(0), load_problem("add"), 0
    for _ in range(4000):
        text = "".join(rng.choices([*"0129^*_,x -.e²٣([])'\0", "..", "11"], k=rng.randint(0, 6)))
        for parse in (
            lambda text: [n for (n,) in parse_shapes(text, add.operator)],
            lambda text: parse_setting(f"n={text}", add)[1],
        ):
            try:
                sizes = parse(text)
            except InputError:
                continue
            assert {type(it) for it in sizes} == {int}
            accepted += 1
    assert accepted > 200
