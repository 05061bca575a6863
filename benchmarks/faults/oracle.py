"""Does a fault change a result? Decided on inputs, shapes and a threshold that are not the judge's.

It shares with the judge only the problem's float64 reference, and the means of calling a `solve`.
"""

import functools
import inspect
import math
from dataclasses import replace
from operator import add
from random import Random
from unittest import mock

import torch
from triton.compiler.errors import CompilationError

from lanewise.compiler.options import Options
from lanewise.compiler.units import load_unit
from lanewise.devices.selection import choose_device
from lanewise.judging import native, solve
from lanewise.judging.places import GpuPlace, HostingPlace
from lanewise.judging.practice import load_spec, solution_path
from lanewise.judging.practice.starters import parameters
from lanewise.judging.problems import defaults_of
from lanewise.judging.python_files import PythonFile
from lanewise.measure.conditions import exact_float32
from lanewise.results.errors import CompileError, KernelError

SIZES = (2, 3, 17, 32, 33, 63, 100, 129, 255, 1000, 1025, 4097, 9001, 70001)
ONE_TILE = {"pairs": 255}  # a kernel holds all of it at once, and would take minutes to compile
SHAPES = 6
MOST_ELEMENTS, MOST_FLOPS = 1 << 18, 1 << 24
VALUES = {
    "normal values": lambda x: x,
    "positive values": lambda x: x.abs(),
    "values times 30": lambda x: x * 30,
    "values times 0.003": lambda x: x * 0.003,
    "values around 100": lambda x: x + 100,
    "values around -200": lambda x: x - 200,
}
GUARD = 1 << 12  # elements on each side of each array
# An error counts if it is this many times the unchanged kernel's worst, and also this share of the
# element or of the output's mean size. Rounding a float32 to float16 is up to four times that.
TIMES_WORSE, SHARES = 8, {torch.float32: 2**-13, torch.bfloat16: 2**-4, torch.int32: 0}


def effect_of(problem, path, device):
    """("same" | "changed" | "no-build", why)"""
    place = _place(device)
    language = "triton" if path.suffix == ".py" else "hip"
    spec, memory = load_spec(problem), place.python_memory
    try:
        mutant, original = (_caller(it, place) for it in (path, solution_path(problem, language)))
        with exact_float32():
            for case, values in _battery(problem):
                if why := _difference(spec, case, values, mutant, original, memory):
                    return "changed", f"{case}, {values}: {why}"
    except (CompileError, CompilationError) as error:
        return "no-build", str(error)[-200:]
    except (KernelError, RuntimeError) as error:
        why = str(error).strip().partition("\n")[0][:200]
        return "changed", f"it faults the {'simulator' if place.gpu is None else 'GPU'}: {why}"
    return "same", ""


@functools.cache
def _place(device):
    if (choice := choose_device(device)).kind == "gpu":
        return GpuPlace(choice.index, "device", cold=False)
    return HostingPlace(choice.chip, cold=False, checks="none")


def _battery(problem):
    """The problem's small case, then odd shapes, each of which is long in another dimension."""
    spec, random = load_spec(problem), Random(problem)
    own = replace(spec.simulated_cases[0], dtype=parameters(problem)[0].type)
    cases = []
    while len(cases) < SHAPES:
        sizes = {name: random.choice(SIZES[:9]) for name in spec.dimensions}
        longest = spec.dimensions[-1 - len(cases) % len(sizes)]
        sizes[longest] = random.choice(SIZES[-2:] if len(cases) < 1 else SIZES[5:])
        sizes |= {name: own.shape[-1] for name in ["head_size"] if name in sizes}
        sizes |= {name: min(sizes[name], most) for name, most in ONE_TILE.items() if name in sizes}
        shape = tuple(sizes.values())
        is_small = spec.elements_moved(shape) <= MOST_ELEMENTS
        if is_small and spec.flops(shape, **own.keywords) <= MOST_FLOPS:
            options = own.options if len(cases) % 2 else ()
            cases.append(replace(own, shape=shape, options=options))
    yield from ((it, "normal values") for it in (*cases, own))
    yield from ((it, values) for values in list(VALUES)[1:] for it in cases[:2])


def _difference(spec, case, values, mutant, original, memory):
    drawn = spec.draw_inputs(case, torch.Generator().manual_seed(math.prod(case.shape)))
    inputs = [VALUES[values](it) if it.is_floating_point() else it for it in drawn]
    exact = [it.double() if it.is_floating_point() else it for it in inputs]
    truth, dtype = spec.reference(*exact, **case.keywords).double(), getattr(torch, case.dtype)
    numbers = dict(zip(spec.dimensions, case.shape, strict=True))
    numbers |= defaults_of(spec.reference) | case.keywords

    def errors(call):
        arrays = [*inputs, torch.empty(truth.shape, dtype=dtype)]
        rooms = [_guarded(it, at < len(inputs)).to(memory) for at, it in enumerate(arrays)]
        call(rooms, [it.shape for it in arrays], numbers)
        room = rooms[-1].cpu()
        guards = torch.cat([room[:GUARD], room[-GUARD:]]).view(torch.uint8)
        found = (room[GUARD:-GUARD].view(truth.shape).double() - truth).abs()
        return found.nan_to_num(math.inf), bool((guards != 0xFF).any())

    error, has_overrun = errors(mutant)
    if has_overrun:
        return "it writes outside its output"
    is_wrong = error > SHARES[dtype] * truth.abs().clamp(min=truth.abs().mean())
    if is_wrong.any():
        is_wrong &= error > TIMES_WORSE * errors(original)[0].max()
    return is_wrong.any() and f"{int(is_wrong.sum())} wrong, by up to {error.max():.3g}"


def _guarded(array, is_input):
    """Among bytes of 0xff, which are NaN or -1."""
    room = torch.full(((array.numel() + 2 * GUARD) * array.itemsize,), 0xFF, dtype=torch.uint8)
    room = room.view(array.dtype)
    if is_input:
        room[GUARD:-GUARD] = array.flatten()
    return room


@functools.cache
def _caller(path, place):
    """A kernel is given arrays that lie inside their guards, so that straying is no fault yet."""
    if path.suffix == ".py":
        function = PythonFile(path).run()["solve"]
        names = list(inspect.signature(function).parameters)

        def call_triton(rooms, shapes, numbers):
            arrays = [it[GUARD:-GUARD].view(shape) for it, shape in zip(rooms, shapes, strict=True)]
            function(*arrays, *map(numbers.get, names[len(arrays) :]))

        return call_triton
    # Built as the judge builds it, so that it is compiled only once.
    unit = load_unit(path, Options(defines=("main=lanewise_unused_main",)))
    declared = solve.declared_parameters(unit)
    unit = native.adapted(unit, declared)

    def call_hip(rooms, _shapes, numbers):
        given = [numbers[it.name] for it in declared if not it.is_array]
        if place.gpu is not None:
            *inputs, output = (it[GUARD:] for it in rooms)
            return place.native_call(unit, inputs, given)([output])
        # The simulator allocates just what it is passed, so the addresses are moved after that.
        call, library = place.native_call(unit, rooms[:-1], given), place.libraries[unit.digest]
        skipped, entry = [GUARD * it.itemsize for it in rooms], library._solve
        with mock.patch.object(library, "_solve", lambda at, n: entry([*map(add, at, skipped)], n)):
            return call(rooms[-1:])

    return call_hip
