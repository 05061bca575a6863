"""What every verb shares: suggestions, completion, and terminals that can do little."""

import os
import pty
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import LANEWISE, run
from in_process import lanewise

from lanewise.cli.documents import status_line
from lanewise.course import LESSONS

ASCII = {"LANG": "C", "LC_ALL": "C", "PYTHONIOENCODING": "ascii"}
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.mark.parametrize(
    ("words", "nearest"),
    [
        ("rnu a.hip", "did you mean run?"),
        ("RUN a.hip", "did you mean run?"),
        ("runs lst", "did you mean list?"),
        ("quux a.hip", "fix: the verbs are run, bench"),
        ("a.hip -O2", "did you mean lanewise run a.hip -O2?"),
        ("--device sim bench sum", "lanewise bench --device sim sum"),
        ("tune sofmax", "softmax"),
        ("bench sum --shpae 4", "--shape"),
        (f"run --device sim:gfx120 {EXAMPLES}/block_sum.hip", "did you mean sim:gfx1201?"),
        (f"run --htlm a.html {EXAMPLES}/block_sum.hip", "did you mean --html?"),
        (f"run --thorogh {EXAMPLES}/twins.py", "did you mean --thorough?"),
        (f"run --size 3 {EXAMPLES}/twins.py", "-- --size 3"),
    ],
)
def test_a_typo_gets_the_nearest(words, nearest):
    said = lanewise(*words.split())
    assert said.status == 2
    assert nearest in said.stderr


@pytest.mark.parametrize(
    "words", ["run -h", "help run", "bench -h", "help runs list", "-h", "help"]
)
def test_help_comes_however_it_is_asked_for_and_shows_no_python(words):
    said, verb = lanewise(*words.split()), [it for it in words.split() if it not in ("help", "-h")]
    assert (said.status, said.stdout) == (0, lanewise(*verb, "--help").stdout)
    assert "Examples:" in said.stdout
    assert not re.search(r"<str>|list\[|x[<>]=", said.stdout)


def test_a_compilers_flag_with_an_h_in_it_is_no_call_for_help():
    assert "no source file" in lanewise("run", "-pthread").stderr


def test_what_nobody_foresaw_is_no_traceback_and_blames_no_kernel(monkeypatch):
    monkeypatch.delenv("LANEWISE_TRACEBACK")
    monkeypatch.setattr("lanewise.doctor.checkup.examine", lambda *_: {}["\x1b"])
    said = lanewise("doctor")
    assert said.status == 3
    assert said.stderr.startswith("lanewise: stopped by KeyError: '\\x1b' (test_terminals.py:")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ex", "examples"),
        ("run --ht", "--html"),
        ("bench soft", "softmax"),
        ("tune --dtype b", "bfloat16"),
        ("run --device g", "gpu"),
        ("run --device sim : h", "h100 h200"),  # as bash cuts it
        ("bench --device sim : h100 transp", "transpose"),
        ("run --device = sim : h", "h100 h200"),
        ("bench --dtype =", "float32 float16 bfloat16"),
        ("bench --set n = 4 transp", "transpose"),
        ("run pro", ""),  # which leaves file names to the shell
    ],
)
def test_bash_completes(typed, offered, monkeypatch):
    words = ["lanewise", *typed.split()]
    asked = {"COMP_WORDS": "\n".join(words), "COMP_CWORD": str(len(words) - 1)}
    monkeypatch.setattr(
        os, "environ", {**os.environ, **asked, "_LANEWISE_COMPLETE": "complete_bash"}
    )
    assert lanewise().stdout.split() == offered.split()


def test_bash_itself_takes_the_script():
    script = """eval "$(lanewise --show-completion)"; COMP_WORDS=(lanewise run --device sim :)
        COMP_CWORD=4; _lanewise_completion lanewise; echo "${COMPREPLY[@]}" """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    said = subprocess.check_output([shutil.which("bash"), "-c", script], env={"PATH": path})
    assert said.startswith(b"gfx1100 gfx1151 ")


def test_an_ascii_terminal_gets_the_users_names_spelled_out(tmp_path):
    source = tmp_path / "\u6838.hip"
    shutil.copy(EXAMPLES / "missing_barrier.hip", source)
    ran = run(source.name, cwd=tmp_path, env=ASCII)
    assert "\\u6838.hip:14: error: race" in ran.stderr
    listed = subprocess.check_output([*LANEWISE, "runs", "list"], env=os.environ | ASCII)
    assert b"\\u6838.hip" in listed


def test_progress_needs_neither_colour_nor_unicode():
    ours, theirs = pty.openpty()
    code = "from lanewise.cli.documents import *\nwith status_line('working on [/a].py'): pass"
    env = os.environ | ASCII | {"TERM": "xterm-256color", "NO_COLOR": "1"}
    subprocess.run([sys.executable, "-c", code], stderr=theirs, env=env, check=True)
    shown = os.read(ours, 1 << 16)
    os.close(ours), os.close(theirs)
    assert b"working on [/a].py" in shown
    assert b"\\u" not in shown and b"\x1b[3" not in shown


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["problems"], ""),
        (["optimize", "sum", "--start", LESSONS / "11_campaign/tree.hip"], "--resume"),
    ],
    ids=["problems", "optimize"],
)
def test_a_closed_pipe_blames_no_kernel(words, told, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*LANEWISE, *words], stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path, check=False
    )
    os.close(writer)
    assert done.returncode == 141
    assert told in done.stderr.decode() and b"Pipe" not in done.stderr


def test_a_log_gets_no_progress_even_where_colour_is_forced(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with status_line("working"):
        print("a table")
    assert capsys.readouterr() == ("a table\n", "")


def test_a_file_that_may_not_be_written_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, _: path != tmp_path)  # root may write anywhere
    said = lanewise("run", "--html", tmp_path / "page.html", EXAMPLES / "block_sum.hip")
    assert (said.status, said.stderr.endswith("page.html: permission denied\n")) == (2, True)


@pytest.mark.parametrize("verb", ["bench add", "tune"])
def test_a_torch_that_cannot_be_imported_is_named(verb, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise OSError('no libamdhip64.so')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    said = lanewise(*verb.split())
    assert (said.status, "cannot be imported: no libamdhip64.so" in said.stderr) == (3, True)
