"""A script runs as it would under python, and ends as a HIP program does."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from command_line import LANEWISE, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "row_softmax.py"
KERNEL = """\
import torch, triton, triton.language as tl

@triton.jit
def fill(out_ptr):  # größe
    tl.store(out_ptr + tl.arange(0, 128), 1.0)
"""


def script(folder, text, name="script.py"):
    (folder / name).write_text(text, encoding="utf-8")
    return name


def test_a_script_is_main_and_has_its_arguments_and_neighbours(tmp_path):
    script(tmp_path, "NAME = 'neighbour'", "beside.py")
    text = (
        "import beside, os, pickle, sys\n"
        "class Own: pass\n"
        "pickle.dumps(Own())\n"
        "print(__name__, os.path.isabs(__file__), beside.NAME, sys.argv[1:], input())\n"
        "print('torch' in sys.modules)\n"
        "sys.exit(7)\n"
    )
    ran = run(tmp_path / script(tmp_path, text), "--", "--json", "a b", stdin="typed\n")
    assert ran.stdout == "__main__ True neighbour ['--json', 'a b'] typed\nFalse\n"
    assert (ran.status, ran.document["program_status"]) == (1, 7)


@pytest.mark.parametrize(
    ("encoding", "first_line", "newline"),
    [
        ("utf-8-sig", "", "\r\n"),
        ("utf-16", "", "\r\n"),
        ("cp1252", "", "\n"),
        ("koi8-r", "# -*- coding: koi8-r -*-", "\r"),
    ],
)
def test_however_an_editor_saved_it(tmp_path, encoding, first_line, newline):
    word = "ёж" if first_line else "née"
    text = f"{first_line}\nimport inspect\ndef f(): '{word}'\nprint(inspect.getsource(f), end='')\n"
    (path := tmp_path / "a 'b' $c ü.py").write_bytes(text.replace("\n", newline).encode(encoding))
    ran = run(path, env={"PYTHONUTF8": "1"})
    assert (ran.status, ran.stdout) == (0, f"def f(): '{word}'\n")
    assert ("Save it as UTF-8" in " ".join(ran.document["notes"])) == (
        encoding in ("utf-16", "cp1252")
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["broken.py"], "broken.py:2: SyntaxError: '(' was never closed"),
        (["fine.py", "7"], "go after --: lanewise run fine.py -- 7"),
        (["-O3", "fine.py"], "-O3 is no option"),
        (["-m", "pytest", "tests"], "lanewise run -m pytest -- tests"),
        (["-m", "absent_module"], "there is no module called absent_module"),
        (["-m"], "-m needs a module's name"),
        (["--explain", "fill", "fine.py"], "--explain replays a launch from a real GPU"),
        (["--sweeps", "prog.hip"], "--sweeps is for"),
    ],
)
def test_input_that_cannot_be_used(tmp_path, words, message):
    script(tmp_path, "pass\nprint(\n", "broken.py")
    script(tmp_path, "print('ran')", "fine.py")
    ran = run(*words, cwd=tmp_path)
    assert (ran.status, ran.stdout) == (2, "")
    assert message in ran.stderr


def test_without_torch_one_line_says_what_to_install(tmp_path):
    name = script(tmp_path, "import sys\nsys.modules.update(torch=None, triton=None)\nimport torch")
    ran = run(name, cwd=tmp_path)
    assert ran.status == 3
    assert ran.stderr == "lanewise: torch and triton are not installed: pip install torch triton\n"


@pytest.mark.triton
def test_an_exception_shows_the_users_traceback_and_then_the_report(tmp_path):
    text = KERNEL + "fill[(1,)](x := torch.empty(100, device='cuda'))\nx + torch.ones(100)\n"
    (tmp_path / "my folder").mkdir()
    (tmp_path / "my folder" / "é.py").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    words = ["--device", "sim:h100", "--html", "page.html", "my folder/é.py"]
    ran = run(*words, cwd=tmp_path, script_raises=True)
    traceback, _, report = ran.stderr.partition("my folder/é.py:5: error: out-of-bounds")
    assert ran.status == 1
    assert 'File "my folder/é.py", line 7, in <module>\n    x + torch.ones(100)' in traceback
    assert "RuntimeError: Expected all tensors to be on the same device" in traceback
    assert traceback.count('  File "') == 1
    assert "ran on sim:gfx1201" in report
    assert "h100" in report
    assert "tl.store(out_ptr" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.triton
def test_a_kernel_that_does_not_compile_is_named_with_its_line(tmp_path):
    caller = "\n@triton.jit\ndef caller(x):\n    fill(x)\ncaller[(1,)](torch.ones(9).cuda())"
    ran = run(
        script(tmp_path, KERNEL.replace("128", "100") + caller), cwd=tmp_path, script_raises=True
    )
    assert (ran.status, ran.document["error"]["line"]) == (2, 5)
    assert "power of 2" in ran.stderr


@pytest.mark.triton
def test_ctrl_c_names_the_kernel(tmp_path):
    text = KERNEL.replace("    tl.store(", "    while tl.load(out_ptr + 200) == 0: tl.store(") + (
        "print('started')\n"
        "from lanewise.programs.scripts.simulation import Simulation\n"
        "Simulation.current.listeners.append(lambda _: print('launching'))\n"
        "fill[(1,)](torch.zeros(256, device='cuda'))\n"
    )
    with subprocess.Popen(
        [*LANEWISE, "run", script(tmp_path, text)],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as lanewise:
        assert [lanewise.stdout.readline() for _ in range(2)] == ["started\n", "launching\n"]
        os.killpg(lanewise.pid, signal.SIGINT)
        stderr = lanewise.stderr.read()
    assert lanewise.returncode == 130
    assert "interrupted by Ctrl-C in kernel fill" in stderr
    assert "Traceback" not in stderr


def test_a_timeout_keeps_the_output(tmp_path):
    name = script(tmp_path, "print('started')\nimport time\ntime.sleep(600)")
    ran = run("--timeout", "5", name, cwd=tmp_path)
    assert (ran.status, ran.stdout, ran.findings) == (1, "started\n", [("timeout", "error", None)])


SWEEP = """
import os; os.environ["TRITON_INTERPRET"] = "1"
from triton.testing import Benchmark, Mark, do_bench, perf_report
Mark._run = lambda self, bench, *_: [self.fn(n) for n in bench.x_vals]  # without pandas

@perf_report(Benchmark(["n"], [1, 2], "line", ["ours"], ["ours"], "", {}))
def sweep(n):
    print(n, do_bench(lambda: fill[(n,)](torch.empty(128))) > 0)
sweep.run()
"""


@pytest.mark.triton
def test_sweeps_run_only_if_asked(tmp_path):
    name = script(tmp_path, KERNEL + SWEEP)
    skipped, swept = run(name, cwd=tmp_path), run("--sweeps", name, cwd=tmp_path)
    assert (skipped.status, skipped.stdout, skipped.document["kernels"]) == (0, "", [])
    assert "sweep of sweep was skipped; --sweeps" in skipped.stderr
    assert (swept.status, swept.stdout) == (0, "1 True\n2 True\n")
    assert swept.document["checks"] == "sampled"
    notes = " ".join(swept.document["notes"])
    assert "not checked: fill" in notes
    assert "are predictions" in notes
    assert "TRITON_INTERPRET was ignored" in notes


@pytest.mark.triton
def test_the_example_is_right_and_its_bug_is_found():
    right, wrong = run(EXAMPLE), run(EXAMPLE, "--", "--bug")
    assert (right.status, right.findings) == (0, [])
    assert right.document["kernels"][0]["limited_by"] == "dram"
    assert wrong.findings == [("out-of-bounds", "error", 22)]


@pytest.mark.gpu
def test_the_example_is_measured_and_explained_on_a_gpu():
    ran = run("--device", "gpu", "--explain", "softmax_rows", EXAMPLE)
    (kernel,) = ran.document["kernels"]
    assert (ran.status, kernel["time_is"], kernel["prediction"]["time_is"]) == (
        0,
        "measured",
        "predicted",
    )
    assert kernel["time_us"] > 0
    assert kernel["resources"]["vgprs"] > 0
    assert kernel["resources"]["waves_per_simd"] > 0
