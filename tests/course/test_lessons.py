"""Each lesson's commands are run as written, in a copy of the course, and show what it says.

In a lesson, an `sh` block holds commands, and the `text` blocks after it quote their output. What
its prose concludes from them is checked by the function named after it, below.
"""

import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from manual import blocks, figures_and_code, missing_lines, prose

from lanewise.course import LESSONS, copy_course, lesson_names


@dataclass(frozen=True)
class Ran:
    status: int
    output: str
    folder: Path

    def time_us(self, row):
        """From the first table that has this row."""
        (line, *_) = re.findall(rf"^ *{re.escape(row)}  .*", self.output, re.MULTILINE)
        return float(re.search(r" ([\d,]+\.\d+) ", line)[1].replace(",", ""))

    def ratio(self, slow, fast):
        return self.time_us(slow) / self.time_us(fast)

    def numbers(self, pattern):
        return [float(it.replace(",", "")) for it in re.findall(pattern, self.output)]


def vector_add(ran):
    assert ran.status == 0
    assert round(ran.ratio("one_thread", "many_threads")) == 45
    assert round(ran.time_us("many_threads")) == 4


def tail(six, ten, triton):
    assert (six.status, ten.status, triton.status) == (1, 1, 0)
    assert six.output.count(", idle") == ten.output.count(", idle") == 2


def divergence(radeon, instinct):
    assert (radeon.status, instinct.status) == (0, 0)
    assert round(radeon.ratio("take_turns", "in_runs"), 1) == 1.7
    parted, _, whole, _ = radeon.numbers(r"([\d,]+) wave instructions")
    assert parted == 2 * whole
    assert round(instinct.ratio("take_turns", "in_runs"), 1) == 1
    assert "exec_lo" in (radeon.folder / "branches.html").read_text(encoding="utf-8")


def stride(ran):
    assert ran.status == 0
    assert round(ran.ratio("array_of_structs", "struct_of_arrays"), 1) == 3.3
    slowest, *others = ran.numbers(r"roofline +(\d+) of")
    assert slowest > max(others)


def lds(race, banks):
    assert (race.status, banks.status) == (1, 0)
    assert "in patient" not in race.output
    assert round(banks.ratio("add_columns<0>", "add_columns<1>"), 1) == 4.6
    plain, padded = banks.numbers(r"([\d,]+) bytes of LDS")
    assert padded - plain == 128


def occupancy(ran):
    assert ran.status == 0
    assert round(ran.ratio("few_waves", "many_waves"), 1) == 2.2
    assert "16 of 16 waves" in ran.output.partition("many_waves<<<")[2]


def timing(ran):
    light, heavy = ran.numbers(r"first: +([\d.]+) us")
    light_whole, heavy_whole = ran.numbers(r"end to end: +([\d.]+) us")
    assert (ran.status, round(heavy / light), round(heavy_whole / light_whole, 1)) == (0, 5, 1.6)
    assert heavy_whole - heavy > heavy
    assert ran.numbers(r"again: .* (\d+) GB/s")[0] > ran.numbers(r"of (\d+) GB/s")[0]


def profile(stepped, shown, fused, imported):
    assert [it.status for it in (stepped, shown, fused, imported)] == [0, 0, 0, 0]
    steps_us, set_up_us = 40 * shown.time_us("one_step"), fused.time_us("set_up")
    assert steps_us == pytest.approx(163, abs=1)
    assert round((set_up_us + steps_us) / (set_up_us + fused.time_us("all_steps"))) == 11
    assert round(steps_us / fused.time_us("all_steps")) == 37


def ladders(ran):
    assert ran.status == 0
    assert round(ran.ratio("hip/01_atomic_per_element", "hip/02_lds_tree")) == 8
    assert len(list((ran.folder / "rungs").iterdir())) == 6


def problem(stated, first, second):
    assert (stated.status, first.status, second.status) == (0, 1, 0)
    assert "first_try.hip:6" in first.output
    assert "us predicted" in second.output


def campaign(searched, replayed):
    assert (searched.status, replayed.status) == (0, 0)
    assert searched.numbers(r"([\d.]+)% of the roofline")[0] < 10
    assert "+#define THREADS 512" in (searched.folder / "found/best.diff").read_text()
    assert "#define THREADS 64 " in (searched.folder / "tree.hip").read_text()
    assert (searched.folder / "found/campaign.html").is_file()


def model(profiled, norms):
    assert (profiled.status, norms.status) == (0, 0)
    assert len(re.findall(r"^  (mul|pow|mean|add|rsqrt) ", profiled.output, re.MULTILINE)) == 6
    as_written, fused = norms.numbers(r"kernels?: ([\d.]+) us")
    assert round(as_written / fused, 1) == 5.6


@pytest.fixture(scope="module")
def learner(tmp_path_factory):
    """The course, and an environment with records of its own, so that `last` is the learner's."""
    root = tmp_path_factory.mktemp("learner")
    cache = Path(os.environ["LANEWISE_HOME"], "cache")
    cache.mkdir(parents=True, exist_ok=True)
    (root / "cache").symlink_to(cache)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"LANEWISE_HOME": str(root), "PATH": path}
    return copy_course(root / "course").folder, environment


@pytest.mark.parametrize("name", lesson_names())
def test_a_lesson_shows_what_it_says(name, learner):
    course, environment = learner
    folder, runs = course / name, []
    for language, text in blocks(folder / "README.md"):
        if language == "sh":
            done = subprocess.run(
                ["bash", "-ec", text],
                cwd=folder,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                timeout=900,
                check=False,
            )
            runs.append(Ran(done.returncode, done.stdout, folder))
        elif language == "text":
            assert missing_lines(text, runs[-1].output) == [], runs[-1].output
        else:
            files = [it for it in folder.rglob("*") if it.suffix in (".hip", ".py")]
            sources = [it.read_text(encoding="utf-8") for it in files]
            assert any(not missing_lines(text, source) for source in sources), text
    globals()[name.partition("_")[2]](*runs)


@pytest.mark.parametrize("name", ["", *lesson_names()])
def test_both_languages_give_the_same_code_and_figures(name):
    english, chinese = LESSONS / name / "README.md", LESSONS / name / "README.zh.md"
    assert figures_and_code(english) == figures_and_code(chinese)
    assert "由模型译自" in prose(chinese)


def test_the_headings_of_the_page_that_lessons_point_to_exist():
    page = (LESSONS.parents[1] / "report/page/assets/page.html").read_text(encoding="utf-8")
    text = "".join(prose(it) for it in LESSONS.glob("*/README.zh.md"))
    headings = set(re.findall(r"\*\*([A-Z][a-z][A-Za-z, ]+)\*\*", text))
    assert headings
    assert [it for it in headings if f'"{it}")' not in page] == []
