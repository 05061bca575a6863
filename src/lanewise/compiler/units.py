"""A translation unit: one source file with the user's headers that it reaches, ready to compile."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from lanewise.compiler import cache
from lanewise.compiler.options import Options
from lanewise.compiler.sources import Source, decode, read_source, require_file
from lanewise.results.errors import InputError

TEXT_NAME = "<source>"
MAX_HEADERS = 20_000

_INCLUDE = re.compile(r'(?:#\s*include(?:_next)?|__has_include\s*\()\s*(["<])([^">\n]+)[">]')
_COMPUTED_INCLUDE = re.compile(r"^\s*#\s*include\s+\w", re.MULTILINE)
_ANY_FILE_NAME = re.compile(r"[\w./-]+\.\w+")
_CUDA_HEADER = re.compile(r'^\s*#\s*include\s*["<](cuda[\w/]*(\.h)?|helper_cuda\.h)[">]', re.M)
_HIP_HEADER = re.compile(r'^\s*#\s*include\s*["<]hip/', re.MULTILINE)
_NOT_SOURCE = {".o", ".a", ".so", ".out", ".exe", ".hsaco", ".co", ".cubin", ".fatbin"}


@dataclass(frozen=True)
class Unit:
    """`name` is the user's spelling; `path` and `options` are what to hand a compiler.

    `digest` changes when the file, an option or any header of the user's does.
    """

    name: str
    path: Path
    text: str
    options: Options
    language: str
    digest: str


def load_unit(path: str | os.PathLike[str], options: Options, snapshot: bool = False) -> Unit:
    """A `snapshot` can be compiled later, after the files or the current folder have changed."""
    file = Path(path)
    require_file(file)
    if file.is_dir():
        raise InputError(f"{file} is a folder", fix="name the source files in it")
    if file.suffix in _NOT_SOURCE:
        raise InputError(f"{file} is already compiled", fix="name its source files instead")
    source = read_source(file)
    return _unit(file, Source(source.text, source.is_clean and not snapshot), options)


def unit_from_text(text: str, options: Options, path: Path = Path(TEXT_NAME)) -> Unit:
    """Its quoted includes are looked for beside `path`, which is in the current folder if none."""
    try:
        clean = decode(text.encode())
    except UnicodeError as error:
        raise InputError(f"the source is not text: {error}") from error
    return _unit(path, Source(clean, is_clean=False), options)


def with_appended(unit: Unit, text: str, name: str) -> Unit:
    """The unit followed by more code, whose errors are reported under `name`."""
    key = cache.digest(unit.digest, text, name)
    whole = _line_marker(unit.name).encode() + unit.path.read_bytes()
    whole += f"\n{_line_marker(name)}{text}\n".encode()
    folder = cache.cached("sources", key, lambda at: (at / "unit.hip").write_bytes(whole))
    include_dirs = (str(unit.path.parent), *unit.options.include_dirs)
    options = replace(unit.options, include_dirs=include_dirs)
    return replace(unit, path=folder / "unit.hip", options=options, digest=key)


def reached_texts(file: Path) -> dict[Path, str]:
    """The file, and the user's headers that it may include."""
    reached = _reachable(file, read_source(file), Options())
    return {path: each.text for path, each in reached.items()}


def _unit(file: Path, source: Source, options: Options) -> Unit:
    if options.forced_includes:
        source = Source(source.text, is_clean=False)
    sources = _reachable(file, source, options)
    language = options.language or _language(file, [each.text for each in sources.values()])
    key = cache.digest(options, language, [(str(at), each.text) for at, each in sources.items()])
    if all(each.is_clean for each in sources.values()):
        return Unit(str(file), file, source.text, options, language, key)

    # Compilers read only UTF-8, so they get a clean mirror of the user's tree, in which line
    # markers keep the user's names.
    def mirrored(root: Path, path: Path) -> Path:
        absolute = Path(os.path.normpath(path.absolute()))
        if path == Path(TEXT_NAME):
            absolute = absolute.with_name("source-text.hip")
        return root / absolute.relative_to(absolute.anchor)

    def write_mirror(root: Path) -> None:
        for folder in options.include_dirs:
            mirrored(root, Path(folder)).mkdir(parents=True, exist_ok=True)
        for path, each in sources.items():
            forced = options.forced_includes if path == file else ()
            head = "".join(f'#include "{header}"\n' for header in forced) + _line_marker(str(path))
            mirrored(root, path).parent.mkdir(parents=True, exist_ok=True)
            mirrored(root, path).write_bytes((head + each.text).encode(errors="surrogateescape"))

    is_relative = not file.is_absolute() or options.include_dirs or options.forced_includes
    root = cache.cached(
        "sources", cache.digest(key, str(Path.cwd()) if is_relative else ""), write_mirror
    )
    searched = [*options.include_dirs, *(["."] if options.forced_includes else [])]
    include_dirs = [*(str(mirrored(root, Path(folder))) for folder in searched), *searched]
    options = replace(options, include_dirs=tuple(include_dirs), forced_includes=())
    return Unit(str(file), mirrored(root, file), source.text, options, language, key)


def _line_marker(name: str) -> str:
    """A name that is not UTF-8 has a surrogate for each of its odd bytes."""
    escaped = re.sub('["\\\\\n\udc80-\udcff]', lambda it: f"\\{ord(it[0]) & 0xFF:03o}", name)
    return f'#line 1 "{escaped}"\n'


def _reachable(file: Path, source: Source, options: Options) -> dict[Path, Source]:
    """Every file that an #include could name, whichever way the #ifs around it fall."""
    folders = [Path(folder) for folder in options.include_dirs]
    sources = {file: source}
    seen = {file.resolve()}

    def visit(names: Iterator[tuple[str, list[Path]]], certain: bool) -> None:
        for name, search in names:
            path = next((at / name for at in search if os.path.isfile(at / name)), None)  # noqa: PTH113
            if path is None or path.resolve() in seen:
                continue
            seen.add(path.resolve())
            if len(seen) > MAX_HEADERS:
                raise InputError(f"{file} reaches more than the limit of {MAX_HEADERS:,} headers")
            try:
                sources[Path(os.path.normpath(path))] = read_source(path)
            except InputError:
                if certain:
                    raise

    visit(((name, [Path(), *folders]) for name in options.forced_includes), certain=True)
    scanned: set[Path] = set()
    while unscanned := [path for path in sources if path not in scanned]:
        for path in unscanned:
            scanned.add(path)
            text, beside = sources[path].text, [path.parent, *folders]
            includes = _INCLUDE.findall(text)
            visit(((name, beside if mark == '"' else folders) for mark, name in includes), True)
            if _COMPUTED_INCLUDE.search(text):  # `#include MACRO`: any name in a macro may be it
                macros = "\n".join([*options.defines, *(each.text for each in sources.values())])
                visit(((name, beside) for name in _ANY_FILE_NAME.findall(macros)), certain=False)
    return sources


def _language(file: Path, texts: list[str]) -> str:
    """What a file includes says more than its ending: HIP in .cu files and CUDA in .cpp abound."""
    is_hip = any(_HIP_HEADER.search(text) for text in texts)
    is_cuda = any(_CUDA_HEADER.search(text) for text in texts)
    if is_hip and (not is_cuda or file.suffix != ".cu"):
        return "hip"
    if is_cuda or file.suffix in (".cu", ".cuh"):
        return "cuda"
    if file.suffix == ".c":
        return "c"
    return "cuda" if any(re.search(r"\bcuda[A-Z]\w+\s*\(", text) for text in texts) else "hip"
