import random

import pytest

from lanewise.compiler.options import Options, parse_flags
from lanewise.results.errors import InputError


def test_hipccs_flags_in_each_spelling():
    words = "a.hip -I inc -Iother -DN=4 -D M -O2 -std=c++20 --offload-arch=gfx90a:xnack-,gfx1100"
    options, files = parse_flags(
        [*words.split(), "-mwavefrontsize64", "-o", "a.out", "b.cpp", "-g"]
    )
    assert files == ["a.hip", "b.cpp"]
    assert options == Options(
        include_dirs=("inc", "other"),
        defines=("N=4", "M"),
        optimization="2",
        standard="c++20",
        architectures=("gfx90a", "gfx1100"),
        wave_size=64,
    )


def test_nvccs_flags():
    words = (
        "-gencode arch=compute_90,code=sm_90 -Xcompiler -fopenmp,-Wall -rdc=true -lineinfo -lfoo"
    )
    options, _ = parse_flags(words.split())
    assert (options.arch, options.openmp, options.relocatable) == ("sm_90", True, True)
    assert (options.extra, options.libraries) == (("-Wall",), ("foo",))


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("-xhip", "-x hip"),
        ("-isystem/opt/inc -iquoteinc", "-isystem /opt/inc -iquote inc"),
        ("-O1 -Ofast", "-O3 -ffast-math"),
    ],
)
def test_two_spellings_mean_the_same(short, long):
    assert parse_flags(short.split()) == parse_flags(long.split()) != parse_flags([])


@pytest.mark.parametrize(
    ("words", "cause"),
    [("-I", "needs a value"), ("--sise=4", "unknown option --sise"), ("-std=c++7", "standard")],
)
def test_a_bad_flag_is_named(words, cause):
    with pytest.raises(InputError, match=cause):
        parse_flags(words.split())


def test_values_survive_however_they_are_spelled():
    chance = random.Random(0)
    for _ in range(300):
        values = ["x" + "".join(chance.choices("aZ=, /-中\"'", k=4)) for _ in range(4)]
        flags = chance.choices(["-I", "-D"], k=4)
        pairs = list(zip(flags, values, strict=True))
        words = [word for pair in pairs for word in chance.choice([pair, ["".join(pair)]])]
        options, files = parse_flags(words)
        assert options.include_dirs == tuple(value for flag, value in pairs if flag == "-I")
        assert options.defines == tuple(value for flag, value in pairs if flag == "-D")
        assert not files


def test_any_words_give_options_or_an_input_error():
    chance = random.Random(1)
    pieces = ["-", "--", "I", "D", "O", "=", "std", "x", "arch", "Xcompiler", ",", "c++17", "l", ""]
    refused = 0
    for _ in range(3000):
        try:
            parse_flags(["".join(chance.choices(pieces, k=3)) for _ in range(2)])
        except InputError:
            refused += 1
    assert 0 < refused < 3000
