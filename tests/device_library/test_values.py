"""The device library gives the right values: each program checks itself against a reference."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).parent / "programs"
EVERY_KIND_OF_CHIP = ["gfx1201", "gfx942", "h100"]

# Arithmetic is the same code on every chip, so it is not repeated for each.
CHIPS = {
    "float16.cu": ["gfx1201", "h100"],
    "hip_spellings.hip": EVERY_KIND_OF_CHIP,
    "maths.cu": ["gfx1201", "h100"],
    "memory.cu": EVERY_KIND_OF_CHIP,
    "own_definitions.cu": ["gfx1201"],
    "rounding.cu": ["gfx1201"],
    "textures.cu": ["gfx1201"],
    "waves.cu": EVERY_KIND_OF_CHIP,
}


def assert_passes(program, *options):
    command = [sys.executable, "-m", "lanewise", "run", *options, PROGRAMS / program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert re.fullmatch(r"[1-9]\d+ checks, 0 failed\n", result.stdout), (
        result.stdout + result.stderr
    )
    assert result.returncode == 0, result.stderr


def runs():
    """Only what crosses lanes differs enough between chips to be run on all of them each time."""
    for program, chips in CHIPS.items():
        for chip in chips:
            is_repeat = chip != chips[0] and program != "waves.cu"
            yield pytest.param(program, chip, marks=[pytest.mark.slow] * is_repeat)


@pytest.mark.parametrize(("program", "chip"), list(runs()))
def test_on_the_simulator(program, chip):
    assert_passes(program, "--device", f"sim:{chip}")


@pytest.mark.parametrize("program", ["maths.cu", "rounding.cu", "waves.cu"])
def test_the_optimised_build_agrees(program):
    assert_passes(program, "--device", "sim:gfx1201", "--no-checks")


@pytest.mark.gpu
@pytest.mark.skipif(not Path("/dev/nvidiactl").exists(), reason="needs an NVIDIA GPU")
@pytest.mark.parametrize("program", [name for name in CHIPS if name.endswith(".cu")])
def test_the_vendors_own_headers_pass_the_same_checks(program):
    assert_passes(program, "--device", "gpu")
