"""`lanewise run`: its flags, its report, its JSON and what it says of bad input."""

import pytest
from command_line import SOURCES, run

from lanewise.report.phrases import printable

PLAIN = SOURCES / "plain.hip"
TINY = """\
#include <hip/hip_runtime.h>
// {comment}
__global__ void put(int* value) {{ *value = 7; }}
int main() {{
  int* value;
  (void)hipMalloc(&value, 4);
  {statement}
}}
"""


def tiny(statement="", comment=""):
    return TINY.format(statement=statement, comment=comment)


def test_the_program_keeps_its_arguments_and_its_streams():
    ran = run("plain.hip", "--", "--json", "two words", "--", "", stdin="5", cwd=SOURCES)
    assert ran.stdout.splitlines() == [
        "hello AMD Radeon RX 9070 XT (simulated) 32",
        "[plain][--json][two words][--][]",
        "C 1",
        "launched",
        "device 5 of 32",
        "device 5 of 32",
        "waited",
        "device 1 of 32",
    ]
    assert (ran.status, ran.document["program_status"]) == (1, 5)
    assert "sim:gfx1201" in ran.stderr and "predictions" in ran.stderr and "\x1b" not in ran.stderr


def test_the_json_has_one_entry_for_each_kernel_and_shape():
    ran = run("plain.hip", cwd=SOURCES)
    first, second = ran.document.pop("kernels")
    assert ran.status == 0
    assert ran.document == {
        "format": 1,
        "device": {"name": "sim:gfx1201", "simulated": True},
        "program_status": 0,
        "checks": "full",
        "findings": [],
        "notes": [],
        "profile": None,
        "error": None,
    }
    assert (first["name"], first["launches"], first["grid"]) == ("greet", 2, [2, 1, 1])
    assert (second["name"], second["launches"], second["block"]) == ("greet", 1, [64, 1, 1])
    assert first["time_us"] > 0 and first["time_is"] == "predicted"


def test_compiler_flags_may_stand_anywhere():
    ran = run("-O2", PLAIN, '-DGREETING="hi"', "--no-checks", "-mwavefrontsize64", "-std=c++17")
    assert ran.stdout.startswith("hi AMD") and "device 0 of 64" in ran.stdout
    assert ran.document["checks"] == "none"


def test_an_architecture_picks_the_chip_and_a_relative_is_announced():
    ran = run("--offload-arch=gfx90a", PLAIN, env={"LANEWISE_DEVICE": "sim:gfx1100"})
    assert ran.stdout.startswith("hello AMD Instinct MI300X (simulated) 304")
    assert "no model of gfx90a" in ran.stderr


def test_several_files_may_each_have_a_kernel_of_one_name(tmp_path):
    for number in (1, 2):
        (tmp_path / f"part{number}.hip").write_text(
            f'static __global__ void say() {{ printf("{number}"); }}\n'
            f"void part{number}() {{ say<<<1, 1>>>(); }}\n"
        )
    (tmp_path / "main.cpp").write_text("void part1(), part2(); int main() { part2(); part1(); }")
    (tmp_path / "pickle.py").write_text("raise SystemExit('taken for the real one')")
    assert run("main.cpp", "part1.hip", "part2.hip", cwd=tmp_path).stdout == "21"


def test_a_program_finds_its_files_as_if_it_were_built_beside_its_source(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "part.hip").write_text('extern "C" __global__ void k() { printf("ran"); }')
    (tmp_path / "app" / "prog.hip").write_text("""
        #include <filesystem>
        int main() {
          auto own = std::filesystem::canonical("/proc/self/exe");
          if (own != std::filesystem::read_symlink("/proc/self/exe")) return 1;
          hipModule_t module;
          hipFunction_t k;
          return hipModuleLoad(&module, own.replace_filename("part.co").c_str()) ||
                 hipModuleGetFunction(&k, module, "k") ||
                 hipModuleLaunchKernel(k, 1, 1, 1, 1, 1, 1, 0, 0, nullptr, nullptr);
        }""")
    ran = run("app/prog.hip", cwd=tmp_path)
    assert (ran.stdout, ran.status) == ("ran", 0), ran.stderr
    assert ran.findings == [("module-from-source", "warning", 8)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
def test_an_odd_file_runs_like_a_clean_one_and_keeps_its_name(tmp_path, encoding):
    name = "我的 程序/a b.hip"
    (tmp_path / name).parent.mkdir()
    text = tiny("put<<<1, 4096>>>(value);", "注释").replace("\n", "\r\n")
    (tmp_path / name).write_bytes(text.encode(encoding))
    (finding,) = run(name, cwd=tmp_path).document["findings"]
    assert (finding["kind"], finding["file"], finding["line"]) == ("invalid-launch", name, 7)


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        (tiny("oops;"), 2, "prog.hip:7"),
        (tiny("hipIpcCloseMemHandle(value);"), 3, "prog.hip:7: the simulator does not support"),
        (tiny('hipModule_t m; (void)hipModuleLoadData(&m, "\\177ELF");'), 3, "prog.hip:7: the"),
        ("#include <hipblas/hipblas.h>\n", 3, "prog.hip:1"),
        ("__global__ void lonely() {}\n", 2, "lanewise.compile"),
    ],
    ids=["compile error", "unknown call", "code object", "unknown header", "no main"],
)
def test_a_program_that_cannot_run_says_why(tmp_path, text, status, words):
    (tmp_path / "prog.hip").write_text(text)
    ran = run("prog.hip", cwd=tmp_path)
    assert (ran.status, ran.document["program_status"]) == (status, None)
    assert words in ran.stderr and ran.document["error"]["message"]


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "no source file"),
        (["plane.hip"], 2, "did you mean plain.hip"),
        (["plain.hip", "1024"], 2, "arguments go after --"),
        (["plain.hip", "--size=4"], 2, "arguments go after --"),
        (["script.py"], 2, "cannot read script.py"),
        (["plain.hip", "--device", "sim:gfx120"], 2, "did you mean sim:gfx1201"),
        (["plain.hip", "--device", "sim:h100", "--offload-arch=gfx942"], 2, "cannot run code"),
        (["plain.hip", "--device", "sim:h100", "-mwavefrontsize64"], 2, "no waves of 64"),
        (["plain.hip", "--timeout", "0"], 2, "positive"),
        (["plain.hip", "--json", "-"], 2, "name a file"),
        (["plain.hip", "--json", "nowhere/r.json"], 2, "no folder"),
        (["plain.hip", "--json", "other.PY"], 2, "is a source file"),
        (["--html", "plain.hip"], 2, "the word after --json or --html"),
        (["plain.hip", "--html", "."], 2, "it is a folder"),
        (["plain.hip", "--json", "r", "--html", "./r"], 2, "its own file"),
    ],
    ids=str,
)
def test_a_bad_command_line_says_what_to_try(words, status, message):
    ran = run(*words, cwd=SOURCES)
    assert (ran.status, ran.stdout) == (status, "")
    assert message in ran.stderr


def test_user_text_cannot_command_the_terminal():
    assert printable("a\x1b[2J\u202e\udcff [b]程序\n") == "a\\x1b[2J\\u202e\\udcff [b]程序\n"
