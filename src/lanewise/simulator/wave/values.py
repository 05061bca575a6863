"""Where a function's operands come from: constants, addresses, arguments and earlier results."""

from __future__ import annotations

from collections.abc import Mapping

from lanewise.simulator.ir import types
from lanewise.simulator.ir.syntax import Instruction, Value
from lanewise.simulator.wave import arithmetic, numbers
from lanewise.simulator.wave.analysis import Analysis
from lanewise.simulator.wave.arithmetic import Parts
from lanewise.simulator.wave.code import Reg
from lanewise.simulator.wave.context import Wave
from lanewise.simulator.wave.frame import Frame, Slot
from lanewise.simulator.wave.kernel import ARGUMENTS_ADDRESS, function_address


class Values:
    """Inside a basic block a value is in the host's registers; between blocks, in the frame.

    A value that is used after a loop that lanes leave at different times has a second slot, in
    which each lane keeps what it saw last.
    """

    def __init__(self, wave: Wave, analysis: Analysis, frame: Frame, given: Mapping[str, Parts]):
        self._wave = wave
        self._analysis = analysis
        self._given = given
        self._label = ""
        self._at_hand: dict[str, Parts] = {}
        definitions, varying = analysis.flow.definitions, analysis.uniformity.varying
        self._slots = {
            name: frame.slot(each.type, name in varying)
            for name, each in definitions.items()
            if name in analysis.stored or each.opcode == "phi"
        }
        self._last_seen = {
            name: frame.slot(each.type, varies=True)
            for name, each in definitions.items()
            if name in analysis.outlives_loop
        }

    def enter(self, label: str) -> None:
        self._label = label
        self._at_hand = {}

    def slot(self, phi: Instruction) -> Slot:
        return self._slots[phi.name]

    def define(self, instruction: Instruction, parts: Parts) -> None:
        name, wave, analysis = instruction.name, self._wave, self._analysis
        if name not in analysis.uniformity.varying:
            parts = [wave.first_active(part) for part in parts]
        self._at_hand[name] = parts
        if name in self._slots and instruction.opcode != "phi":
            self._slots[name].set(parts, wave.mask if analysis.lanes_run_apart else None)
        if name in self._last_seen:
            self._last_seen[name].set(parts, wave.mask)

    def get(self, value: Value, user: Instruction) -> Parts:
        code = self._wave.code
        match value.kind:
            case "local":
                if value.name not in self._at_hand:
                    self._at_hand[value.name] = self._fetch(value)
                return self._at_hand[value.name]
            case "global":
                return [self._address(value.name, user)]
            case "members":
                return [part for member in value.members for part in self.get(member, user)]
            case "bytes":
                return [code.constant(byte, "i8") for byte in value.data]
            case "computed":
                assert value.computed
                operands = [self.get(operand, user) for operand in value.computed.operands]
                return arithmetic.compute(self._wave, value.computed, operands)
        holders = (numbers.holder(leaf) for _, leaf in types.leaves(value.type))
        return [code.from_bits(value.bits, holder) for holder in holders]

    def _fetch(self, value: Value) -> Parts:
        if value.name in self._given:
            return self._given[value.name]
        if value.name in self._analysis.remade:
            made = self._analysis.flow.definitions[value.name]
            return arithmetic.compute(
                self._wave, made, [self.get(it, made) for it in made.operands]
            )
        if value.name not in self._slots:
            return self._kernel_argument(value)
        is_late = self._analysis.uniformity.outlives_loop(value.name, self._label)
        return (self._last_seen if is_late else self._slots)[value.name].get()

    def _kernel_argument(self, value: Value) -> Parts:
        wave, arguments = self._wave, self._analysis.function.arguments
        index = [argument.name for argument in arguments].index(value.name)
        offset = wave.kernel.argument_offsets[index]
        if arguments[index].contents:
            return [wave.code.constant(ARGUMENTS_ADDRESS + offset)]
        start = wave.worker["arguments"] + offset
        return [
            (start + at).load("i8").nonzero()
            if it.bits == 1
            else (start + at).load(numbers.holder(it))
            for at, it in types.leaves(value.type)
        ]

    def _address(self, name: str, user: Instruction) -> Reg:
        wave, plan = self._wave, self._wave.kernel
        variable = wave.module.variables.get(name)
        if variable is None:
            return wave.code.constant(function_address(name))
        if variable.space == types.LDS_SPACE:
            return wave.code.constant(plan.lds[name].address)
        if variable.initializer is None:
            raise wave.undefined(name, user)
        if name not in plan.symbols:
            plan.symbols.append(name)
        return (wave.worker["symbols"] + 8 * plan.symbols.index(name)).load()
