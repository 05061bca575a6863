import ast
import itertools
import random
from dataclasses import replace
from pathlib import Path

import pytest
from made_up_judge import TASK, MadeUpJudge, opened

import lanewise
from lanewise.agent.campaign import Campaign
from lanewise.agent.knobs.detection import find_space
from lanewise.agent.knobs.sampling import next_point
from lanewise.agent.knobs.screen import Screen
from lanewise.agent.knobs.search import KnobSearch
from lanewise.results.campaigns import Budget, Sitting
from lanewise.results.errors import InputError
from lanewise.results.verdicts import Source

KERNEL = """import triton
@triton.jit
def k(x, n, BLOCK: tl.constexpr): tl.arange(0, BLOCK)
"""
PRODUCT = """@triton.jit
def k(x, BM: tl.constexpr, BN: tl.constexpr):
    for i in range(4): tl.dot(x, x)
"""


def space_of(text, *flags, **more):
    return find_space(Source("k.hip" if ";" in text else "k.py", text), flags, **more)


def turned(text, **values):
    """With exactly these knobs found."""
    space = space_of(text)
    assert {it.name for it in space.knobs} == set(values)
    return space.source(space.point(values))


@pytest.mark.parametrize(
    ("launch", "name"),
    [
        ("BLOCK = <>\nk[g](x, n, BLOCK{})", "BLOCK"),
        ("WIDTH: tl.constexpr = <>\nk[g](x, n, WIDTH{})", "WIDTH"),
        ("é = 'é'; k[g](x, n, BLOCK=<>{})".replace("; ", "\né, y = é, "), "BLOCK"),
        ("a, size = 3, <>\nk[g](x, n, BLOCK=size{},\n)", "size"),
        ("def f(x, per=<>):\n    k[g](x, n, per{})", "per"),
        ("def f(x, per):\n    k[g](x, n, per{})\nf(x, <>)", "per"),
        ("class M:\n def a(self): self.b = <>\n def f(self): k[g](x, n, self.b{})", "b"),
        ("cfg = {{'BLOCK': <>}}\nk[g](x, n, **cfg{})", "BLOCK"),
        ("cfg = dict(w=<>)\nk[g](x, n, cfg['w']{})", "w"),
        ("b = min(triton.next_power_of_2(n), <>)\nk[g](x, n, (b){})", "b"),
        ("k[(triton.cdiv(n, <>),)](x, n, <>{})", "BLOCK"),
        ("B = <>\nk[(triton.cdiv(n, <>),)](x, n, B{})", "B"),
        ("parts = (n + <-1>) // <>\ngrid = (parts,)\nk[grid](x, n, BLOCK=<>{})", "BLOCK"),
        ("wrap_triton(k)[lambda meta: (triton.cdiv(n, meta['BLOCK']),)](x, n, <>{})", "BLOCK"),
    ],
)
def test_a_triton_block_however_it_is_written(launch, name):
    def written(block, warps):
        return KERNEL + launch.format(warps).replace("<>", str(block)).replace(
            "<-1>", str(block - 1)
        )

    found = turned(written(128, ""), **{name: 512, "num_warps": 2})
    assert found == written(512, ", num_warps=2")


def test_equal_blocks_take_the_sides_of_the_grid_in_order():
    launch = "k[(cdiv(m, {0}), cdiv(n, {1}))](x, BM={0}, BN={1}, num_warps={2}{3})"
    found = turned(PRODUCT + launch.format(32, 32, 4, ""), BM=64, BN=16, num_warps=8, num_stages=4)
    assert found == PRODUCT + launch.format(64, 16, 8, ", num_stages=4")


def test_warps_that_are_computed_and_blocks_in_branches():
    text = KERNEL + "b = {} if n > 9 else {}\nw = 4\nif b > 99: w = 8\nk[g](x, n, b, num_warps={})"
    assert turned(text.format(256, 64, "w"), BLOCK=128, num_warps=2) == text.format(128, 128, 2)


def test_a_block_from_elsewhere_is_a_knob_if_the_grid_follows_it():
    text = KERNEL + "def f(b): k[lambda it: (cdiv(n, it['BLOCK']),)](x, n, {}, num_warps=4)"
    assert turned(text.format("b"), BLOCK=512, num_warps=4) == text.format(512)


def test_what_is_no_knob():
    text = KERNEL + "HEAD_DIM = 64\nblock_size = 8\nUNUSED_BLOCK = 4\nb = next_power_of_2(n)\n"
    text += "k[g](x, block_size, b, HEAD_DIM=HEAD_DIM)\nif __name__ == '__main__': k[g](x, n, 32)"
    assert [it.name for it in space_of(text, fixed=["block_size"]).knobs] == ["num_warps"]
    space = space_of(text, "BLOCK=64,128")
    assert "b = 128\n" in space.source((128,))


@pytest.mark.parametrize(
    ("before", "configs"),
    [
        (
            "",
            "[triton.Config({'BM': 32, 'BN': 32}), triton.Config({'BM': 512, 'BN': 32})]",
        ),
        (
            "",
            "configs=[triton.Config(dict(BM=m, BN=32), num_warps=w)"
            " for m in [32, 512] for w in (2, 4)]",
        ),
        (
            "C = [triton.Config({'BM': m, 'BN': n}) for m, n in product([32, 512], [32])]\n",
            "configs=C",
        ),
        (
            "def c():\n for m, n in [(32, 32), (512, 32)]:\n"
            "  yield triton.Config({'BM': m, 'BN': n})\n",
            "list(c())",
        ),
    ],
)
def test_an_autotuners_list_gives_way_to_one_configuration(before, configs):
    text = before + "@triton.autotune({}, key=['n'])\n" + PRODUCT + "k[g](x)"
    text, plain = text.replace("{}", configs), text.split("{}")
    one = '[triton.Config({"BM": 512, "BN": 16}, num_warps=8, num_stages=1)]'
    found = turned(text, BM=512, BN=16, num_warps=8, num_stages=1)
    assert found == ("configs=" * configs.startswith("configs") + one).join(plain)


def test_a_configuration_keeps_what_is_no_number():
    config = '[triton.Config({{"BLOCK": {}, "FAST": True}}, num_warps={}, pre_hook=clear)]'
    text = KERNEL.replace("@", f"@triton.autotune({config}, [])\n@") + "k[g](x, n)"
    assert turned(text.format(64, 4), BLOCK=256, num_warps=2) == text.format(256, 2)


def test_a_name_that_is_passed_around_is_followed_once():
    text = KERNEL + "ctx.b = 64\n" + "f(b=ctx.b)\n" * 30 + "k[g](x, n, ctx.b, num_warps=4)"
    assert turned(text, b=256, num_warps=4) == text.replace("64", "256")


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("#ifndef TPB\n#define TPB (<>) // threads\n#endif\nk<<<1, TPB>>>(x);", "TPB"),
        ("static constexpr unsigned kBlockSize = <>u; f(kBlockSize);", "kBlockSize"),
        ("constexpr int A = 3, TILE{<>}; f(A, TILE);", "TILE"),
        ("enum { BM = <> }; f(BM);", "BM"),
        ("void f() { int t = <>; for (int i = 0; i < 64; ++i) k<<<n / t, t>>>(x); }", "t"),
        ("#define W <>\n__shared__ float a[W]; k<<<1, dim3(W, W)>>>(x);", "W"),
        ("k<<<(n + <-1>) / <>, <>, 0, stream>>>(x, 32);", "threads"),
        ("int b = (n + <-1>) / <>; hipLaunchKernelGGL(k, dim3(b), dim3(<>), 0, 0, x);", "threads"),
        ("dim3 block(<>); dim3 grid(div_up(n, <>), 32); k<<<grid, block>>>(x);", "threads"),
        (
            "template <class T, int BLOCK> void k(T x) { f(BLOCK); } k<float, <>><<<1, n>>>(x);",
            "BLOCK",
        ),
    ],
)
def test_a_size_in_hip_however_it_is_written(text, name):
    def written(size):
        rest = '\n#define WARP_SIZE 32\n// #define BLOCK 8\nf(WARP_SIZE, BLOCK, "int tile = 4;");'
        return text.replace("<>", str(size)).replace("<-1>", str(size - 1)) + rest

    assert turned(written(32), **{name: 64}) == written(64)


def test_the_sides_of_a_block_multiply_to_its_threads():
    space = space_of("#define W 16\ndim3 block(W, 4), grid(9); k<<<grid, block>>>(x);")
    assert space.most_threads(space.point({"W": 64, "threads_y": 32})) == 2048


def test_hip_in_a_python_string():
    text = 'source = """\n#define BLOCK {}\n__global__ void k();\nk<<<1, BLOCK>>>();\n"""\n'
    space = find_space(Source("k.py", text.format(64)))
    assert space.source((512,)) == text.format(512)


def test_declared_knobs_replace_the_detected_ones():
    text = "#define BLOCK 64\n#define X 3  // tune: 1, 3, 8..40\nk<<<X, BLOCK>>>();"
    assert [(it.name, it.values) for it in space_of(text).knobs] == [("X", (1, 3, 8, 16, 32, 40))]
    assert [it.name for it in space_of(text, "X=off").knobs] == ["BLOCK"]
    text = KERNEL + "# tune: num_warps=1,2\nB = 64  # tune: off\nk[g](x, n, B)"
    assert space_of(text).source((2,)).endswith("B = 64  # tune: off\nk[g](x, n, B, num_warps=2)")


@pytest.mark.parametrize(
    ("comment", "flag", "told"),
    [
        ("", "BLOK=1", "no number called 'BLOK'\n  fix: it has BLOCK"),
        ("", "BLOCK=big", "cannot be 'big'"),
        ("", "BLOCK", "cannot be ''"),
        ("// tune: 64..8", "BLOCK=1", "k.hip:1: 64..8 never rises"),
        ("\n// tune: 1", "BLOCK=1", "k.hip:2: this line has no number"),
    ],
)
def test_bad_declarations(comment, flag, told):
    with pytest.raises(InputError) as error:
        space_of(f"#define BLOCK 64 {comment}\nf(BLOCK);", flag)
    assert told in str(error.value)


def test_every_setting_of_our_own_kernels_is_still_python():
    draw = random.Random(0)
    files = list(Path(lanewise.__file__).parent.glob("judging/practice/solutions/[a-z]*.py"))
    for file in [*files, *Path(lanewise.__file__).parent.glob("operators/*/triton/0*.py")]:
        space = find_space(Source(file.name, file.read_text()))
        assert space.knobs or file.parent.parent.name == "attention", file  # launched elsewhere
        ast.parse(space.source(tuple(draw.choice(it.values) for it in space.knobs)))


def bowl(text):
    sizes = {name: int(it) for _, name, it in map(str.split, text.splitlines()[:3])}
    best = {"BM": 64, "BN": 32, "BK": 16}
    return 20.0 * (1 + sum(abs(sizes[at].bit_length() - best[at].bit_length()) for at in best))


BOWL = "#define BM 4\n#define BN 4\n#define BK 128\nf(BM, BN, BK);"


def test_a_small_space_is_tried_once_and_whole():
    space, known = space_of(BOWL, "BM=4..32", "BN=1,2,3"), {}
    while (point := next_point(space, known, 0)) is not None:
        assert point not in known
        known[point] = None if len(known) % 4 == 3 else bowl(space.source(point))
    assert set(known) == set(itertools.product((4, 8, 16, 32), (1, 2, 3)))


def test_the_search_finds_the_bottom_and_a_resumed_one_takes_the_same_way(store, monkeypatch):
    monkeypatch.setattr(
        Screen, "objection", lambda _, it: "it spills" if "BN 64" in it.text else None
    )
    judge = MadeUpJudge(time_of=bowl)

    def searched(seed, *budgets):
        task = replace(TASK, name="k.hip")
        campaign = opened(BOWL, judge, task, seed, candidates=1)
        for budget in budgets:
            sitting = Sitting("knobs", Budget(budget))
            campaign = Campaign.resume(campaign.history.id, sitting, workers=judge)
            campaign.run(KnobSearch())
        return campaign.history

    whole = searched(1, 16)
    ways = [
        [it.proposal.knobs for it in one.attempts]
        for one in (whole, searched(1, 3, 6), searched(2, 4))
    ]
    assert ways[1] == ways[0][: len(ways[1])] and ways[2] != ways[0][: len(ways[2])]
    assert whole.incumbent.proposal.knobs == {"BM": 64, "BN": 32, "BK": 16}
    assert len({it.source for it in whole.attempts}) == len(whole.attempts) > 16
    assert not any("BN 64" in it.candidate.text for it in judge.jobs)
