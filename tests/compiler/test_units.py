import codecs
import random

import pytest

from lanewise.compiler import sources
from lanewise.compiler.device import device_ir
from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit, with_appended
from lanewise.results.errors import CompileError, InputError, UnsupportedError
from lanewise.targets import load_target

# The second byte of the last character is a backslash in GBK.
CHINESE = "// 向量相加，請檢查淺\n"  # noqa: RUF001
SAVERS = {
    "utf-8": str.encode,
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 unmarked": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gbk": lambda text: text.encode("gbk"),
}


def compiled(path, **options):
    return device_ir(load_unit(path, Options(**options)), load_target("gfx1201"), True).read_text()


@pytest.mark.parametrize("saver", SAVERS)
def test_text_comes_back_however_it_was_saved(saver):
    assert CHINESE.encode("gbk").endswith(b"\\\n")
    chance = random.Random(0)
    lines = [CHINESE, "int x;\n", "\n", 'puts("你好\\n");\n', "#define A \\\n"]
    for _ in range(100):
        text = "#include <cstdio>\n" + "".join(chance.choices(lines, k=6))
        assert sources.decode(SAVERS[saver](text)) == text


@pytest.mark.parametrize("text", ['puts("café\\n");\n', "// Größe: 5 µs ± 2\n", "/* é*/ x\n"])
def test_latin_1(text):
    assert sources.decode(text.encode("latin-1")) == text


@pytest.mark.parametrize("saver", ["gbk", "utf-16"])
def test_headers_are_cleaned_too_and_keep_their_names(tmp_path, saver):
    folder = tmp_path / "我的 kernels"
    (folder / "inc").mkdir(parents=True)
    (folder / "inc" / "a.h").write_bytes(SAVERS[saver](f'{CHINESE}#include "../b.h"\n'))
    (folder / "b.h").write_bytes(SAVERS[saver](f"{CHINESE}#define VALUE 4321\n"))
    (folder / "k.hip").write_text("#include <a.h>\n__global__ void k(int* p) { *p = VALUE; }\n")
    assert "4321" in compiled(folder / "k.hip", include_dirs=(str(folder / "inc"),))
    (folder / "b.h").write_bytes(SAVERS[saver](f"{CHINESE}oops;\n"))
    with pytest.raises(CompileError, match=f"{folder}/b.h:2:"):
        compiled(folder / "k.hip", include_dirs=(str(folder / "inc"),))


@pytest.mark.parametrize("include", ['#include "n.h"', '#define H "n.h"\n#include H', ""])
def test_editing_a_header_is_noticed(tmp_path, include):
    (tmp_path / "k.hip").write_text(f"{include}\n__global__ void k(int* p) {{ *p = N; }}\n")
    forced = () if include else (str(tmp_path / "n.h"),)
    for value in ("4321", "8765"):
        (tmp_path / "n.h").write_text(f"#define N {value}\n")
        assert value in compiled(tmp_path / "k.hip", forced_includes=forced)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("#include <rocblas/rocblas.h>", "the header <rocblas/rocblas.h>"),
        ("void f() { hipMallocFancy(0, 0); }", "support hipMallocFancy"),
        ("__global__ void a() {} __global__ void b() { a<<<1, 1>>>(); }", "from a kernel"),
        ("void f() { hipFrobnicateAll(); }", "support hipFrobnicateAll"),
        ('__device__ void f(float x) { asm("mov.f32 %0, 0;" : "=f"(x)); }', "inline assembly"),
    ],
)
def test_what_we_lack_is_not_blamed_on_the_user(tmp_path, line, named):
    (tmp_path / "k.hip").write_text(f"\n{line}\n")
    with pytest.raises(UnsupportedError, match=named) as caught:
        compiled(tmp_path / "k.hip")
    assert caught.value.where.line == 2


def test_a_typo_is_the_users(tmp_path):
    (tmp_path / "k.hip").write_text("void f(void** p) { hipMaloc(p, 4); }\n")
    with pytest.raises(CompileError, match="did you mean 'hipMalloc'"):
        compiled(tmp_path / "k.hip")


def test_files_that_are_not_source(tmp_path, monkeypatch):
    (tmp_path / "kernel.hip").write_bytes(b"\x7fELF\2\1\1" + bytes(100))
    with pytest.raises(InputError, match="binary file"):
        load_unit(tmp_path / "kernel.hip", Options())
    with pytest.raises(InputError, match=r"did you mean .*kernel\.hip"):
        load_unit(tmp_path / "kernl.hip", Options())
    with pytest.raises(InputError, match="no such file"):
        load_unit(tmp_path / f"{'k' * 300}.hip", Options())
    with pytest.raises(InputError, match="is a folder"):
        load_unit(tmp_path, Options())
    monkeypatch.setattr(sources, "MAX_SOURCE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        load_unit(tmp_path / "kernel.hip", Options())


def test_code_can_follow_a_file_whose_name_is_not_utf_8(tmp_path):
    path = tmp_path / "加.hip".encode("gbk").decode(errors="surrogateescape")
    path.write_text("__device__ int one() { return 1; }\n")
    kernel = 'extern "C" __global__ void k(int* x) { *x = one(); }'
    unit = with_appended(load_unit(path, Options()), kernel, "more.hip")
    assert "@k(" in device_ir(unit, load_target("gfx1201"), True).read_text()
