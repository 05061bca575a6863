"""From a script to its excerpt, and from a changed excerpt to a patch. Nothing is compiled."""

import runpy
import subprocess
import sys
import textwrap

import pytest

triton = pytest.importorskip("triton")

from lanewise.agent.scripts.diffs import unified  # noqa: E402
from lanewise.agent.scripts.excerpt import Excerpt  # noqa: E402
from lanewise.agent.scripts.kernels import code_of, function_of  # noqa: E402
from lanewise.agent.scripts.patching import patched_texts  # noqa: E402
from lanewise.agent.scripts.recording import Recording  # noqa: E402
from lanewise.agent.scripts.sites import Site  # noqa: E402
from lanewise.results.errors import UnsupportedError  # noqa: E402

pytestmark = pytest.mark.triton

OPENING = """\
import torch
import triton
import triton.language as tl

{decorators}@triton.jit
def scale(x, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(x + i, tl.load(x + i, mask=i < n) * 2, mask=i < n)

x = torch.ones(1000)
"""


class Cut:
    """Runs a script with its launches only noted, as (grid, BLOCK), and cuts out `scale`."""

    def __init__(self, folder, monkeypatch):
        self.path, self._sites, self._launched = folder / "script.py", {}, []
        monkeypatch.setattr(triton.runtime.jit.KernelInterface, "__getitem__", self._subscript())

    def __call__(self, body, decorators=""):
        self.text = OPENING.format(decorators=decorators) + textwrap.dedent(body)
        self.path.write_text(self.text)
        self.launches = self._run(self.path)
        sites = list(self._sites.values())
        excerpt = Excerpt(sites, self._kernel, {})
        self.start, texts = (
            excerpt.text("script.py"),
            {str(self.path): code_of(str(self.path)).text},
        )
        self._recording = Recording("script.py", (), "", "scale", (), excerpt.pieces, texts, ())
        return self

    def patched(self, *replacements):
        best = self.start
        for old, new in zip(replacements[::2], replacements[1::2], strict=True):
            assert old in best, self.start
            best = best.replace(old, new)
        return patched_texts(self._recording, self.start, best).get(str(self.path))

    def launches_after(self, *replacements):
        (path := self.path.with_name("patched.py")).write_text(self.patched(*replacements))
        return self._run(path)

    def _run(self, path):
        self._launched = []
        runpy.run_path(str(path), run_name="__main__")
        return self._launched

    def _subscript(self):
        def subscript(kernel, grid):
            def launch(*args, **kwargs):
                block, frame = kwargs.get("BLOCK", args[-1]), sys._getframe(1)
                self._launched.append(
                    ((grid({"BLOCK": block}) if callable(grid) else grid)[0], block)
                )
                if function_of(kernel).__name__ == "scale" and frame.f_code.co_filename == str(
                    self.path
                ):
                    name, self._kernel = f"launch_{len(self._sites)}", kernel
                    self._sites.setdefault((frame.f_code, frame.f_lasti), Site(name, frame, kernel))

            return launch

        return subscript


@pytest.fixture
def cut(tmp_path, monkeypatch):
    return Cut(tmp_path, monkeypatch)


def test_a_block_size_is_changed_where_it_is_written(cut):
    cut("""
        def double(x):
            n = x.numel()
            block = 128  # seems fine
            programs = triton.cdiv(n, block)
            scale[(programs,)](x, n,
                               block)
        double(x)
    """)
    assert "def launch_0(n, x):" in cut.start and "torch" not in cut.start
    assert cut.patched() is None
    assert cut.patched("128", "512") == cut.text.replace("128", "512")


def test_a_launch_under_the_main_guard(cut):
    cut("""
        if __name__ == "__main__":
            block = 128
            scale[(triton.cdiv(1000, block),)](x, 1000, block)
    """)
    assert cut.launches_after("128", "512") == [(2, 512)]


def test_what_another_kernel_shares_is_left_alone(cut):
    cut("""
        BLOCK = 128
        grid = (triton.cdiv(1000, BLOCK),)
        @triton.jit
        def shift(x, BLOCK: tl.constexpr):
            pass
        scale[grid](x, 1000, BLOCK=BLOCK)
        shift[grid](x, BLOCK=BLOCK)
    """)
    assert cut.launches_after("128", "512") == [(2, 512), (8, 128)]


def test_what_follows_from_a_block_size_is_left_alone_too(cut):
    cut("""
        @triton.jit
        def shift(x, BLOCK: tl.constexpr):
            pass
        def both(x):
            block = 128
            programs = triton.cdiv(1000, block)
            scale[(programs,)](x, 1000, block)
            shift[(programs,)](x, 128)
        both(x)
    """)
    assert cut.launches_after("128", "512") == [(2, 512), (8, 128)]


def test_what_is_read_from_a_warmed_up_kernel_is_captured(cut):
    cut("""
        def double(x):
            warm = object.__new__(triton.compiler.CompiledKernel)
            warm.n_regs, warm.module = 16, None
            programs = 128 // warm.n_regs
            scale[(programs,)](x, 1000, 128)
        double(x)
    """)
    assert "def launch_0(programs, x):" in cut.start


def test_a_block_size_in_a_class(cut):
    cut("""
        class Double:
            BLOCK = 128
            def forward(x):
                scale[(triton.cdiv(1000, Double.BLOCK),)](x, 1000, Double.BLOCK)
        Double.forward(x)
    """)
    assert cut.launches_after("128", "512") == [(2, 512)]


def test_two_launches_that_share_a_statement_may_part_ways(cut):
    cut("""
        def twice(x):
            block = 128
            grid = (triton.cdiv(1000, block),)
            scale[grid](x, 1000, block)
            scale[grid](x, 1000, block)
        twice(x)
    """)
    assert cut.patched("128", "256") == cut.text.replace("128", "256")
    second = "launch_1(x):\n    block = "
    assert cut.launches_after(second + "128", second + "512") == [(8, 128), (2, 512)]


@pytest.mark.parametrize(
    "body",
    [
        "block = 64\nif len(x):\n    block = 128\nscale[(8,)](x, 1000, block)",
        "block = 128\nfor _ in range(2):\n    scale[(8,)](x, 1000, block)\n    block = 64",
        "block = triton.next_power_of_2(len(x))\nscale[(1,)](x, 1000, block)",
        "block, x = 128, None\nx = torch.ones(1000)\nscale[(8,)](x, 1000, block)",
        "block = {}\nblock['BLOCK'] = 128\nscale[(8,)](x, 1000, **block)",
    ],
)
def test_a_value_that_no_one_statement_gives_is_captured(cut, body):
    assert "def launch_0(x, block):" in cut(body).start


def test_new_statements_and_imports_go_in_without_hiding_the_users_names(cut):
    cut("""
        def double(x, width):
            scale[lambda meta: (triton.cdiv(1000, meta["BLOCK"]),)](x, 1000, BLOCK=128)
            assert width == 7
        double(x, 7)
    """)
    changes = ["    scale[", "    width = wide()\n    scale[", "=128", "=width"]
    changes += [
        "@triton.jit",
        "import math\ndef wide():\n    return math.isqrt(250000)\n@triton.jit",
    ]
    assert cut.launches_after(*changes) == [(2, 500)]


def test_a_launch_may_become_a_choice_of_launches(cut):
    cut("def double(x):\n    scale[(8,)](x, 1000, 128)\ndouble(x)\n")
    choice = "if len(x) > 500:\n        scale[(1,)](x, 1000, 1024)\n    else:\n        scale["
    assert cut.launches_after("scale[", choice) == [(1, 1024)]


def test_an_autotuner_keeps_its_list_unless_the_kernel_changes(cut):
    listed = '[triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})]'
    found = '[triton.Config({"BLOCK": 512})]'
    cut("scale[(8,)](x, 1000)\n", decorators=f"@triton.autotune({listed}, key=['n'])\n")
    assert cut.patched(listed, found) == cut.text.replace(listed, f"{found[:-1]}, {listed[1:]}")
    rewritten = cut.patched(listed, found, "* 2", "* 2.0")
    assert rewritten == cut.text.replace(listed, found).replace("* 2", "* 2.0")


def test_a_candidate_without_the_launch_gives_no_patch(cut):
    cut("scale[(8,)](x, 1000, 128)")
    with pytest.raises(UnsupportedError, match="the launch in launch_0"):
        cut.patched("scale[(8,)](", "scale.run(")


@pytest.mark.parametrize("tool", [["git", "apply"], ["patch", "--binary", "-p1", "-i"]])
@pytest.mark.parametrize(
    ("opening", "encoding", "ending", "last"),
    [
        ("", "utf-8", "\n", "\n"),
        ("", "utf-8-sig", "\r\n", ""),
        ("# coding: gbk\n", "gbk", "\r\n", "\n"),
    ],
)
def test_a_patch_applies_however_the_file_was_saved(
    tmp_path, tool, opening, encoding, ending, last
):
    old = f"{opening}BLOCK = 128  # 块\nrun(BLOCK){last}"
    new = old.replace("128", "512").replace("(BLOCK)", "(BLOCK, 8)")
    path = tmp_path / "my script.py"
    path.write_text(old, encoding, newline=ending)
    (tmp_path / "p").write_bytes(unified({path: old}, {path: new}, tmp_path))
    try:
        subprocess.run([*tool, "p"], cwd=tmp_path, check=True, capture_output=True)
    except FileNotFoundError:
        pytest.skip(f"needs {tool[0]}")
    assert path.read_bytes() == new.replace("\n", ending).encode(encoding)


def test_a_file_that_was_edited_meanwhile_is_not_patched(tmp_path):
    (path := tmp_path / "script.py").write_text("BLOCK = 64\n")
    with pytest.raises(UnsupportedError, match="has changed since"):
        unified({path: "BLOCK = 128\n"}, {path: "BLOCK = 512\n"}, tmp_path)
