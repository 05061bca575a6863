"""The flags that people give hipcc and nvcc, as one record that any compiler can be driven from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lanewise.results.errors import InputError

_HEADER_MACROS = ("_", "NDEBUG", "HIP_", "CUDA_")


@dataclass(frozen=True)
class Options:
    """`defines` holds "NAME" or "NAME=VALUE"; `extra` holds -f, -m and -W flags as given."""

    include_dirs: tuple[str, ...] = ()
    forced_includes: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    undefines: tuple[str, ...] = ()
    optimization: str = "3"
    standard: str | None = None
    architectures: tuple[str, ...] = ()
    wave_size: int | None = None
    language: str | None = None
    relocatable: bool = False
    fast_math: bool = False
    openmp: bool = False
    library_dirs: tuple[str, ...] = ()
    libraries: tuple[str, ...] = ()
    extra: tuple[str, ...] = ()

    @property
    def arch(self) -> str | None:
        return self.architectures[0] if self.architectures else None

    def macro_flags(self) -> list[str]:
        return [f"-D{macro}" for macro in self.defines] + [f"-U{name}" for name in self.undefines]

    def header_macro_flags(self) -> list[str]:
        """Those that may change what the system's headers, or HIP's, mean."""
        return [flag for flag in self.macro_flags() if flag[2:].startswith(_HEADER_MACROS)]

    def include_flags(self) -> list[str]:
        return [f"-I{folder}" for folder in self.include_dirs]


# Flags that take a value, as `-Ivalue`, `-std=value` or the next word -> what the value is.
_SHORT = {"-I": "include", "-D": "define", "-U": "undefine", "-L": "libdir", "-l": "library"}
_VALUED = {
    **_SHORT,
    **dict.fromkeys(["-isystem", "-iquote", "--include-path"], "include"),
    **dict.fromkeys(["-include", "--pre-include"], "forced"),
    **dict.fromkeys(["-std", "--std"], "standard"),
    **dict.fromkeys(["--offload-arch", "--amdgpu-target", "--cuda-gpu-arch"], "arch"),
    **dict.fromkeys(["-arch", "--gpu-architecture", "-gencode", "--generate-code"], "arch"),
    **dict.fromkeys(["-rdc", "--relocatable-device-code"], "relocatable"),
    **dict.fromkeys(["-Xcompiler", "--compiler-options"], "nested"),
    "-x": "language",
    **dict.fromkeys(["-o", "-ccbin", "-Xptxas", "-Xlinker", "--rocm-path", "--hip-path"], ""),
    **dict.fromkeys(["-cudart", "--cudart", "--default-stream", "-code", "--threads"], ""),
}
_JOINED = (*_SHORT, "-x", "-isystem", "-iquote")
_SWITCHES = {
    "-mwavefrontsize64": ("wave_size", "64"),
    "-mno-wavefrontsize64": ("wave_size", "32"),
    "-fgpu-rdc": ("relocatable", "true"),
    "-fno-gpu-rdc": ("relocatable", "false"),
    **dict.fromkeys(["-ffast-math", "--use_fast_math", "-use_fast_math"], ("fast_math", "true")),
    **dict.fromkeys(["-fopenmp", "-fopenmp=libomp", "-fopenmp=libgomp"], ("openmp", "true")),
}
# These ask for what we do anyway, or for files that we do not hand out.
_IGNORED = re.compile(
    r"-(g\w*(-[\w-]+)?|G|lineinfo|pthread|m64|fPI[CE]|fpi[ce]|v|pedantic|pipe|w|Wl,.*|Rpass.*)"
    r"|--?(expt-[\w-]+|extended-lambda|generate-line-info|hip-link|save-temps|ptxas-options=.*)"
    r"|-Wno-deprecated-gpu-targets"
)
_LANGUAGES = {"hip": "hip", "c++": "hip", "cu": "cuda", "cuda": "cuda", "c": "c"}


def parse_flags(words: Sequence[str]) -> tuple[Options, list[str]]:
    """Split a compiler's command line into its options and its files."""
    found: defaultdict[str, list[str]] = defaultdict(list)
    for meaning, value in _meanings(words):
        found[meaning].append(value)

    def last(meaning: str) -> str | None:
        return found[meaning][-1] if found[meaning] else None

    standard, language, wave_size = last("standard"), last("language"), last("wave_size")
    if standard and not re.fullmatch(r"(c|gnu)\+\+(98|03|0x|1[147yz]|2[036abc])", standard):
        raise InputError(f"-std={standard} is not a C++ standard", fix="try -std=c++17")
    if language and language not in _LANGUAGES:
        raise InputError(f"-x {language} is not one of {', '.join(_LANGUAGES)}")
    options = Options(
        include_dirs=tuple(found["include"]),
        forced_includes=tuple(found["forced"]),
        defines=tuple(found["define"]),
        undefines=tuple(found["undefine"]),
        optimization=last("optimization") or "3",
        standard=standard,
        architectures=tuple(dict.fromkeys(_architectures(found["arch"]))),
        wave_size=int(wave_size) if wave_size else None,
        language=_LANGUAGES[language] if language else None,
        relocatable=last("relocatable") == "true",
        fast_math=bool(found["fast_math"]),
        openmp=bool(found["openmp"]),
        library_dirs=tuple(found["libdir"]),
        libraries=tuple(found["library"]),
        extra=tuple(found["extra"]),
    )
    return options, found["file"]


def _meanings(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(words)
    for word in remaining:
        name, equals, value = word.partition("=")
        if not word.startswith("-"):
            yield "file", word
        elif word in _SWITCHES:
            yield _SWITCHES[word]
        elif name in _VALUED and (not equals or name not in _SHORT):
            value = value if equals else next(remaining, "")
            if not value:
                raise InputError(f"{name} needs a value")
            if _VALUED[name] == "nested":
                yield from _meanings(re.split(r"[,\s]+", value.strip()))
            else:
                yield _VALUED[name], value
        elif _IGNORED.fullmatch(word):
            continue
        elif joined := next(filter(word.startswith, _JOINED), None):
            yield _VALUED[joined], word.removeprefix(joined)
        elif word == "-Ofast":
            yield from _meanings(["-O3", "-ffast-math"])
        elif level := re.fullmatch(r"-O([0-3sgz]?)", word):
            yield "optimization", level[1] or "1"
        elif re.fullmatch(r"-[fmW][\w+=,.-]+", word):
            yield "extra", word
        else:
            raise InputError(
                f"unknown option {word}",
                fix="compiler flags are hipcc's (-I, -D, -O, -std, ...); "
                "the program's own arguments go after --",
            )


def _architectures(values: Sequence[str]) -> Iterator[str]:
    """From "gfx90a:xnack-,gfx1100" or "arch=compute_90,code=sm_90", the chips' plain names."""
    for value in values:
        if nvidia := re.search(r"(?:sm|compute)_(\d+)", value):
            yield f"sm_{nvidia[1]}"
        elif value not in ("native", "all", "all-major"):
            yield from (part.partition(":")[0] for part in re.split("[,;]", value) if part)
