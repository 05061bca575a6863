"""Compiles, for an AMD chip, exactly the HIP kernels that some calls would launch on it."""

import re

from lanewise.compiler.cache import cached, digest
from lanewise.compiler.device import device_ir
from lanewise.compiler.options import Options
from lanewise.compiler.resources import kernel_resources
from lanewise.compiler.units import load_unit
from lanewise.operators.hip import INCLUDE
from lanewise.targets import load_target

AMD_CHIPS = ["gfx1201", "gfx1100", "gfx1151", "gfx942"]


class Recorder:
    """A device that launches nothing, and notes what it was asked to load."""

    def __init__(self, chip):
        self.name, self.target = f"sim:{chip}", load_target(chip)
        self.instances = {}

    def load(self, unit, instantiate):
        self.instances.setdefault(unit.path, {}).update(dict.fromkeys(instantiate))
        return [self] * len(instantiate)

    def launch(self, shape, arguments, stream):
        pass

    def scratch_bytes(self):
        """By file and instance. One build takes them all, each file in a namespace of its own."""
        lines = [f'#include "{each}"' for file in self.instances for each in _headers(file)]
        addresses = []
        for at, (file, instances) in enumerate(self.instances.items()):
            lines += [f"namespace file{at}_ {{", f'#include "{file}"', "}"]
            addresses += [f"(void*)&file{at}_::{each}" for each in instances]
        lines.append(f"void* instances[] = {{{', '.join(addresses)}}};")
        text = "\n".join(lines)
        folder = cached("sources", digest(text), lambda at: (at / "all.hip").write_text(text))
        unit = load_unit(folder / "all.hip", Options(include_dirs=(str(INCLUDE),)))
        device_ir(unit, self.target, checked=False)  # raises what the next call would only note
        resources = kernel_resources(unit, self.target)
        assert len(resources) == len(addresses)
        files = list(self.instances)
        return {
            (files[int(re.search(r"file(\d+)_", symbol)[1])], symbol): each.scratch_bytes
            for symbol, each in resources.items()
        }


def _headers(file):
    for name in re.findall(r'^#include "(.*)"', file.read_text(), re.MULTILINE):
        path = next(each for each in (file.parent / name, INCLUDE / name) if each.exists())
        yield from [path.resolve()] if path.suffix == ".h" else _headers(path)
