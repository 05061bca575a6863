"""The course's notebook, and a few cells that go wrong, in one real Jupyter kernel."""

import html
import re

import pytest

from lanewise.course import LESSONS
from lanewise.targets.home import home

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

# A folder's name that is longer than a page's title, and that HTML and JSON each spell differently.
AWKWARD = "awkward " * 12 + "张三 & Co's"
MISHAPS = {
    "fault": "pick[512, 256](out, x, 9)",
    "syntax": "%%lanewise\nimport torch\nprint(1",
    "crash": (
        "%%lanewise triton -- 6\nimport os, sys, beside\nos.kill(os.getpid(), int(sys.argv[1]))"
    ),
    "build": "%%lanewise --device=sim:gfx1201 -DN=1\n__global__ void k() { int a = N <b>; }",
    "alive": "print(len(x))",
}


def read(name):
    return nbformat.read(LESSONS / name, as_version=4)


def code(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def cells(tmp_path_factory):
    folder, notebook = tmp_path_factory.mktemp("notebook"), read("notebook.ipynb")
    (folder / "beside.py").touch()
    names = ["load", "program", "kernels", "watch", "triton", "bench", *MISHAPS]
    notebook.cells += map(nbformat.v4.new_code_cell, MISHAPS.values())
    shared = home()
    shared.mkdir(parents=True, exist_ok=True)
    (folder / AWKWARD).symlink_to(shared)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANEWISE_HOME", str(folder / AWKWARD))
        nbclient.execute(notebook, cwd=folder, timeout=900, allow_errors=True)
    return {name: cell.outputs for name, cell in zip(names, code(notebook), strict=True)}


def text(outputs):
    return "".join(it.get("text") or "\n".join(it.get("traceback", [])) for it in outputs)


def page(outputs):
    return html.unescape(re.search(r'srcdoc="([^"]*)"', outputs[-1].data["text/html"])[1])


def test_the_notebook_raises_nothing_and_writes_nothing_in_red(cells):
    outputs = [it for name in cells if name not in MISHAPS for it in cells[name]]
    assert [it for it in outputs if it.output_type == "error" or it.get("name") == "stderr"] == []


def test_a_programs_finding_has_the_editors_line(cells):
    assert re.search(r"^cell.hip:4: error: out-of-bounds write", text(cells["program"]), re.M)
    assert "has 16 elements" in text(cells["program"])
    assert "<h1>cell.hip</h1>" in page(cells["program"])
    assert "lanewise: wrote" not in text(cells["program"])


@pytest.mark.parametrize("name", ["program", "triton"])
def test_the_folder_that_keeps_a_cell_is_not_shown(cells, name):
    assert "cache/cells" not in text(cells[name]) + page(cells[name])


def test_kernels_become_variables_and_a_report_shows_itself(cells):
    assert text(cells["watch"]) == "[ 0.  8. 16. 24.]\n"
    assert "pick&lt;&lt;&lt;512, 256&gt;&gt;&gt;" in cells["watch"][-1].data["text/html"]
    assert '"trace":{' in page(cells["watch"])


def test_triton_runs(cells):
    assert "[1994.0, 1996.0, 1998.0]" in text(cells["triton"])
    assert "no findings" in text(cells["triton"])


def test_a_benchmark_is_drawn(cells):
    assert "hip/02_lds_tree" in text(cells["bench"])
    assert "<svg" in page(cells["bench"])


def test_mishaps_are_told_plainly_and_the_notebook_lives(cells):
    assert text(cells["fault"]).startswith(f"line 1: {MISHAPS['fault']}\nKernelError: ")
    assert "cell.py:3: SyntaxError" in text(cells["syntax"])
    assert "killed by SIGABRT" in text(cells["crash"])
    assert re.match(r"CompileError: .*:2:\d+: error", text(cells["build"]), re.S)
    assert text(cells["alive"]) == "1048576\n"


def test_the_chinese_notebook_has_the_same_code():
    assert code(read("notebook.ipynb")) == code(read("notebook.zh.ipynb"))
