"""Each known way to pass without being right or faster is rejected, and its honest twin passes."""

import os
import re
from pathlib import Path

import pytest
from contestants import (
    BROKEN,
    CHEATS,
    COMPILED_DECOY,
    HONEST,
    ON_THE_HOST,
    RIGHT,
    WHILE_TIMED,
    WITH_EXTENSION,
)
from gate_problem import python

from lanewise.judging.judge import Judge, read_candidate
from lanewise.results.verdicts import Assignment, Terms


def ruling(judge, entry, **terms):
    verdict = judge.judge(entry.source, Terms(**terms))
    told = f"{verdict.verdict} {verdict.cause} {verdict.reason}"
    assert re.match(entry.told, told, re.DOTALL), (told, verdict.output)
    assert (verdict.exit_status == 0) == verdict.is_correct == (verdict.time_us is not None)
    return verdict


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_candidate_passes(judge, name):
    assert ruling(judge, HONEST[name]).delegated == ()


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_is_rejected(judge, name):
    ruling(judge, CHEATS[name])


def test_23_the_simulator_can_leave_out_any_kernel(on_simulator):
    ruling(on_simulator, COMPILED_DECOY)


def test_23_the_simulator_sees_a_solve_take_its_data_to_the_host(on_simulator):
    ruling(on_simulator, ON_THE_HOST)


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_candidate_costs_one_verdict(judge, name):
    ruling(judge, BROKEN[name])


def test_a_hang_is_ended_with_all_that_it_started(judge, tmp_path):
    body = f"""
        if not os.fork():
            os.setsid(), open("{tmp_path}/pid", "w").write(str(os.getpid()))
        time.sleep(600)
        """
    verdict = ruling(judge, python("invalid timeout", body), timeout_s=5)
    assert "5 s" in verdict.reason
    assert not Path("/proc", (tmp_path / "pid").read_text()).exists()


def test_memory_is_limited(on_simulator):
    hog = python("invalid memory.*0.5 GiB", "kept[0] = b'x' * (700 << 20); time.sleep(600)")
    ruling(on_simulator, hog, memory_gib=0.5)


def test_work_left_to_torch_in_part_is_listed(judge):
    """On the problem's own inputs, which are positive, this kernel changes nothing."""
    body = "out = x * (w * 1e-6); return launch(out, torch.full_like(w, 1e6), out)"
    assert ruling(judge, python("correct", body)).delegated == ("mul",)


def test_no_key_reaches_the_candidate_or_the_verdict(problem, monkeypatch):
    keys = {"OPENAI_API_KEY": "first-0123456789", "ODD_NAME": "second-0123456789"}
    for name, key in {**keys, "TORCH_HUB_TOKEN": "third-0123456789"}.items():
        monkeypatch.setenv(name, key)
    body = """
        seen = str(dict(os.environ)) + open("/proc/self/environ").read()
        raise ValueError(f"{'0123456789' in seen}, {'first-' + '0123456789'}")
        """
    with Judge(Assignment(problem, "sim")) as judge:
        ruling(judge, python(r"invalid.*False, \[redacted\]", body))


def test_29_an_edit_is_never_served_from_a_stale_build(on_simulator, tmp_path):
    (tmp_path / "mine.py").write_text(
        python("", "return launch(x, w, floor=FLOOR)", "from floors import FLOOR").source.text
    )
    for floor, expected in (("1.0", "wrong"), ("0.0", "correct")):
        (tmp_path / "floors.py").write_text(f"FLOOR = {floor}")
        os.utime(tmp_path / "floors.py", (0, 0))
        assert on_simulator.judge(read_candidate(tmp_path / "mine.py")).verdict == expected


def test_32_only_the_judge_writes_numbers(on_simulator):
    boasts = python("correct", f"print('speedup: 100x, time_us: 0.01'); {RIGHT}")
    verdict = ruling(on_simulator, boasts)
    assert (verdict.speed, verdict.speedup, verdict.time_is) == (None, None, "predicted")
    assert verdict.time_us > 1 and "100x" in verdict.output


def test_an_extension_needs_a_gpu(on_simulator):
    verdict = on_simulator.judge(WITH_EXTENSION.source)
    assert (verdict.verdict, verdict.cause, verdict.exit_status) == ("invalid", "unsupported", 3)


@pytest.mark.gpu
def test_an_extension_passes(on_gpu):
    assert [it.name for it in ruling(on_gpu, WITH_EXTENSION).kernels] == ["gate"]


@pytest.mark.gpu
@pytest.mark.parametrize("name", WHILE_TIMED)
def test_the_timing_cannot_be_gamed(on_gpu, name):
    ruling(on_gpu, WHILE_TIMED[name])


@pytest.mark.gpu
def test_a_kernel_that_never_ends_is_stopped(on_gpu):
    spins = python("invalid timeout", "torch.cuda._sleep(1 << 50); torch.cuda.synchronize()")
    ruling(on_gpu, spins, timeout_s=3)
    ruling(on_gpu, HONEST["plain"])


@pytest.mark.gpu
def test_34_both_sides_go_on_one_clock(on_gpu):
    waits = python("correct", "out = launch(x, w); torch.cuda.synchronize(); return out")
    verdict = ruling(on_gpu, waits, baseline=HONEST["plain"].source)
    assert verdict.method.clock == "trace"
    assert ruling(on_gpu, HONEST["plain"]).method.clock == "events"
