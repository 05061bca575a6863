"""What the chip's compiler makes of a basic block: its instructions, and what must wait for what.

The optimised IR is near enough to machine code once the operations that fold into others are
dropped, and library functions are given their measured lengths.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from lanewise.analysis.performance.observation import Space
from lanewise.results.findings import Location
from lanewise.simulator.wave.kernel import KernelPlan, Operation
from lanewise.targets.performance import Speeds

# Registers, and the chip's counters of outstanding loads, allow a wave about this many at once.
LOADS_IN_FLIGHT = 32
# ptxas unrolls a counted loop that only loads further than clang does, as far as these allow.
PTXAS_LOADS_PER_TURN, PTXAS_INSTRUCTIONS_PER_TURN = 16, 100

_CASTS = frozenset("zext sext trunc bitcast addrspacecast ptrtoint inttoptr freeze".split())
_FOLDED = _CASTS | frozenset(
    "phi alloca extractelement insertelement shufflevector extractvalue insertvalue fneg fabs "
    "assume expect unreachable lifetime.start lifetime.end experimental.noalias.scope.decl".split()
)
_ADDRESS_ARITHMETIC = frozenset({"add", "or", "shl", "mul"})
_LOGIC = frozenset(
    "and or xor lshr ashr icmp fcmp select smin smax umin umax abs minnum maxnum minimum maximum "
    "fshl fshr copysign".split()
)
_CONVERSIONS = frozenset("fptosi fptoui floor ceil trunc.f rint nearbyint round ctpop ctlz".split())
_FLOPS = {"fadd": 1, "fsub": 1, "fmul": 1, "fdiv": 1, "fma": 2, "fmuladd": 2}
_DIVISIONS = frozenset({"sdiv", "udiv", "srem", "urem"})
_PRECISIONS = {"float": "fp32", "double": "fp64", "half": "fp16", "bfloat": "fp16"}
_SHUFFLE = re.compile(r"nvvm\.(shfl|match|redux)|amdgcn\.(ds\.b?permute|ds\.swizzle)")
_MATRIX = re.compile(r"amdgcn\.(?:wmma|mfma)\.\w+\.(\d+)x(\d+)x(\d+)\.?(\w*)")
_ONE_INSTRUCTION = re.compile(r"exp2|sin|cos|amdgcn\.(rcp|rsq|sqrt|exp2|log)|nvvm\..*approx.*")
_FAST_FUNCTIONS = re.compile(r"rsqrtf?|__(fdividef|log2?f|log10f|powf|tanf|tanhf|frcp_rn)")
# Each function is priced as the measured one that is most like it.
_PRICED_AS = {
    name: like
    for like, names in {
        "divide": "fdiv",
        "sqrt": "sqrt hypot",
        "exp": "exp exp2 exp10 expm1",
        "log": "log log2 log10 log1p logb cbrt",
        "sin": "sin cos tan frem fmod remainder",
        "tanh": "tanh sinh cosh",
        "erf": "erf erfc",
        "atan": "atan atan2 asin acos asinh acosh atanh",
        "pow": "pow tgamma lgamma j0 j1 y0 y1",
    }.items()
    for name in names.split()
}


@dataclass(frozen=True)
class Instruction:
    """`kind` is a counter's name, or "" for none, and `amount` what each lane adds to it.

    `function` names a library function or a division, and is "" for one instruction.
    """

    where: Location | None
    pipe: str
    pipe_cycles: float
    issue_cycles: float
    latency_cycles: float
    kind: str = ""
    amount: float = 0
    function: str = ""


@dataclass(frozen=True)
class BlockCode:
    """A wave waits once for each of `stages`: the sites of loads that are in flight together.

    `chain_cycles` is the rest of its time in the basic block, if it has its SIMD to itself. The
    loads of `turns_at_once` turns of a loop are in flight together.
    """

    instructions: tuple[Instruction, ...]
    stages: tuple[tuple[int, ...], ...]
    chain_cycles: float
    turns_at_once: int


class Compiler:
    def __init__(self, plan: KernelPlan, speeds: Speeds, spaces: Mapping[int, Space]):
        self._plan, self._speeds, self._spaces = plan, speeds, spaces
        self._halves = plan.target.wave_size / speeds.pipe_lanes
        self._users: defaultdict[str, list[Operation]] = defaultdict(list)
        self._makers: dict[str, Operation] = {}
        for operation in (it for block in plan.blocks for it in block.operations):
            self._makers[operation.result] = operation
            for name in operation.inputs:
                self._users[name].append(operation)
        back_edges = [
            (to, at) for at, it in enumerate(plan.blocks) for to in it.successors if to <= at
        ]
        self._looped = {number for first, last in back_edges for number in range(first, last + 1)}

    def block(self, number: int, trips: float) -> BlockCode:
        """Loads start as early as their addresses, and stores that may alias them, allow.

        `trips` is how often the block runs each time that it is reached, if it is a loop.
        """
        block = self._plan.blocks[number]
        instructions: list[Instruction] = []
        ready: dict[str, tuple[int, float]] = {}  # after so many stages, and so many other cycles
        stored: dict[Space | None, tuple[int, float]] = {}
        stages: defaultdict[int, list[int]] = defaultdict(list)
        chain_cycles = 0.0
        for operation in block.operations:
            space = None if operation.site is None else self._spaces.get(operation.site)
            after = [ready[name] for name in operation.inputs if name in ready]
            if space in stored and not operation.is_read_only:
                after.append(stored[space])
            stage = max((it[0] for it in after), default=0)
            cycles = max((it[1] for it in after), default=0.0)
            if made := self._instruction(operation, space, number):
                instructions.append(made)
                cycles += made.latency_cycles
            if space and operation.name != "load":
                stored[space] = stage, cycles - (made.latency_cycles if made else 0)
            if space == "global" and operation.site is not None and self._is_used(operation):
                stage += 1
                while len(stages[stage]) >= LOADS_IN_FLIGHT:
                    stage += 1
                stages[stage].append(operation.site)
            ready[operation.result] = stage, cycles
            chain_cycles = max(chain_cycles, cycles)
        busy: defaultdict[str, float] = defaultdict(float)
        for made in instructions:
            busy[made.pipe] += made.pipe_cycles
            busy["issue"] += made.issue_cycles
        waits = tuple(tuple(sites) for _, sites in sorted(stages.items()))
        turns = 1
        loaded = {name for name, (stage, _) in ready.items() if stage}
        if waits and not stored and trips >= 4 and self._nvcc_unrolls(number, loaded):
            by_length = PTXAS_INSTRUCTIONS_PER_TURN / busy["issue"]
            turns = max(int(min(PTXAS_LOADS_PER_TURN / len(waits[0]), by_length, trips)), 1)
        return BlockCode(tuple(instructions), waits, max([chain_cycles, *busy.values()]), turns)

    def _nvcc_unrolls(self, number: int, loaded: set[str]) -> bool:
        """Whether it is a loop with a constant step, whose addresses need no earlier load."""
        block = self._plan.blocks[number]
        if self._plan.target.vendor != "nvidia" or number not in block.successors:
            return False
        phis = [it for it in block.operations if it.name == "phi"]
        carried = {it.result for it in phis if loaded.intersection(it.inputs)}
        for it in block.operations:
            if it.name != "phi" and carried.intersection(it.inputs):
                if it.site is not None or it is block.operations[-1]:
                    return False
                carried.add(it.result)
        steps = (self._makers.get(name) for it in phis for name in it.inputs)
        counters = {it.result for it in steps if it and it.name == "add" and it.has_constant}
        counters |= {it.result for it in phis if counters.intersection(it.inputs)}
        return any(
            it.name == "icmp" and counters.intersection(it.inputs) for it in block.operations
        )

    def _is_used(self, operation: Operation) -> bool:
        return bool(operation.result and self._users[operation.result])

    def _instruction(self, it: Operation, space: Space | None, block: int) -> Instruction | None:
        name = "trunc.f" if it.name == "trunc" and it.type in _PRECISIONS else it.name
        if name in ("br", "switch"):
            return self._on("branch", it) if len(self._plan.blocks[block].successors) > 1 else None
        if name in _FOLDED or self._folds(it, block in self._looped):
            return None
        if it.site is not None:
            return self._access(it, space)
        if _SHUFFLE.match(name):
            wait = self._speeds.load_store.lds_latency_cycles
            return Instruction(it.where, "lds", 0, self._issue_cycles, wait, "shuffles", 1)
        if tile := _MATRIX.match(name):
            results = it.count * self._plan.target.wave_size  # an MFMA may make several tiles
            flops = 2 * int(tile[3]) * (results if "mfma" in name else int(tile[1]) * int(tile[2]))
            cycles = flops / (self._speeds.matrix_flops_per_cycle or flops)
            cycles /= self._speeds.matrix_rates.get(tile[4], 1)
            each = flops / self._plan.target.wave_size
            return Instruction(it.where, "matrix", cycles, 1, cycles, "matrix_flops", each)
        if it.type in _PRECISIONS or name in ("fptosi", "fptoui", "fcmp"):
            return self._on_floats(it, name)
        return self._on_integers(it, name)

    @property
    def _issue_cycles(self) -> float:
        return self._speeds.pipes["basic"].cycles * self._halves

    def _on(self, pipe: str, it: Operation, kind: str = "", amount: float = 0) -> Instruction:
        cost, count = self._speeds.pipes[pipe], it.count
        if it.type in ("half", "bfloat"):  # two to a register
            count = -(-count // 2)
        if pipe == "scalar":
            return Instruction(it.where, pipe, cost.cycles, 0, cost.latency_cycles, kind, amount)
        cycles, issue_cycles = count * cost.cycles * self._halves, count * self._issue_cycles
        return Instruction(it.where, pipe, cycles, issue_cycles, cost.latency_cycles, kind, amount)

    def _access(self, it: Operation, space: Space | None) -> Instruction | None:
        """Arguments and uniform constants are operands, or arrive ahead of need."""
        if it.is_uniform and space in (None, "constant") and it.name == "load":
            return None
        wait = self._speeds.load_store.lds_latency_cycles
        is_awaited = space != "global" and self._is_used(it)
        return Instruction(it.where, "memory", 0, self._issue_cycles, wait * is_awaited)

    def _on_floats(self, it: Operation, name: str) -> Instruction | None:
        source = self._makers.get(it.inputs[0]) if it.inputs else None
        is_double = it.type == "double"
        if name in ("fpext", "fptrunc", "sitofp", "uitofp", *_CONVERSIONS):
            if is_double or (source and source.type == "double"):
                return self._on("convert64", it)
            return self._on("convert" if name in _CONVERSIONS else "logic", it)
        if not is_double and _FAST_FUNCTIONS.fullmatch(it.function) and name in _PRICED_AS:
            is_half_of_rsqrt = name == "fdiv" and it.function.startswith("rsqrt")
            return None if is_half_of_rsqrt else self._special(it)
        if not is_double and _ONE_INSTRUCTION.fullmatch(name):
            return self._special(it)
        plain = re.sub(r"^__ocml_|_f\d\d$", "", name)
        if plain in _PRICED_AS or plain != name:
            return self._function(it, _PRICED_AS.get(plain, "erf"), plain)
        kind, flops = f"{_PRECISIONS.get(it.type, 'fp32')}_flops", _FLOPS.get(name, 0) * it.count
        pipe = "fp64" if is_double and name != "select" else "logic" if name in _LOGIC else "basic"
        return self._on(pipe, it, kind, flops)

    def _special(self, it: Operation) -> Instruction:
        return self._on("special", it, "special_operations", it.count)

    def _function(self, it: Operation, like: str, name: str) -> Instruction:
        functions, is_double = self._speeds.functions, it.type == "double"
        length = functions[f"{like}.float"]
        if is_double:
            length = functions.get(f"{like}.double", functions["log.double"])
        pipe = "fp64" if is_double else "basic"
        one = self._on(pipe, it)
        is_division = name == "fdiv"
        return Instruction(
            it.where,
            pipe,
            one.pipe_cycles * length.cycles,
            one.issue_cycles * length.cycles,
            one.latency_cycles * length.latency_cycles,
            f"{_PRECISIONS[it.type]}_flops" if is_division else "special_operations",
            it.count,
            name,
        )

    def _on_integers(self, it: Operation, name: str) -> Instruction:
        kind = "" if it.type == "void" or "." in name else "integer_operations"
        if it.is_uniform and "scalar" in self._speeds.pipes:
            return self._on("scalar", it)
        # clang makes a mask of `x % step` when it can prove the step a power of two; nvcc does not.
        was_remainder = name == "and" and it.result.startswith("rem") and not it.has_constant
        if name in _DIVISIONS or (was_remainder and self._plan.target.vendor == "nvidia"):
            operands = [self._makers.get(name) for name in it.inputs[not was_remainder :]]
            is_uniform = any(not each or each.is_uniform for each in operands)
            form = "divide_by_uniform.int" if is_uniform else "divide.int"
            form = "divide.long" if it.type == "i64" else form
            length = self._speeds.functions["divide_by_constant.int" if it.has_constant else form]
            one = self._on("basic", it)
            cycles, wait = one.issue_cycles * length.cycles, one.latency_cycles
            function = "" if it.has_constant else "division"
            wait *= length.latency_cycles
            return Instruction(it.where, "basic", cycles, cycles, wait, kind, it.count, function)
        pipe = "multiply" if name == "mul" else "logic" if name in _LOGIC else "basic"
        return self._on("convert" if name in _CONVERSIONS else pipe, it, kind, it.count)

    def _folds(self, it: Operation, is_looped: bool) -> bool:
        """Whether another instruction does its work too.

        A constant offset is part of an access, a product or a shift part of its sum, and a mask or
        the logic on conditions part of a comparison. In a loop, addresses just step along.
        """
        if it.name == "getelementptr":
            return it.has_constant or (is_looped and self._steps_evenly(it.inputs[-1], depth=4))
        if it.type == "i1":
            return it.name in ("and", "or", "xor", "select")
        users = self._users[it.result]
        if it.name == "and":
            return it.has_constant and [user.name for user in users] == ["icmp"]
        if it.name not in _ADDRESS_ARITHMETIC:
            return False
        is_offset = it.name in ("add", "or") and it.has_constant
        if (is_looped or is_offset) and self._only_addresses(it, depth=4):
            return True
        is_product = it.name in ("shl", "mul") and len(users) == 1
        return is_product and users[0].name in ("add", "or", "getelementptr")

    def _only_addresses(self, it: Operation, depth: int) -> bool:
        def passes_on(user: Operation) -> bool:
            is_arithmetic = user.name in _CASTS or user.name in _ADDRESS_ARITHMETIC
            return depth > 0 and is_arithmetic and self._only_addresses(user, depth - 1)

        return all(it.name == "getelementptr" or passes_on(it) for it in self._users[it.result])

    def _steps_evenly(self, name: str, depth: int) -> bool:
        """Whether an index goes up by a constant, as far as its last few instructions show."""
        it = self._makers.get(name)
        if it is None or it.name == "phi" or "sreg" in it.name or "workitem" in it.name:
            return True
        if it.name not in _CASTS and it.name not in _ADDRESS_ARITHMETIC:
            return False
        if it.name == "mul" and not it.has_constant and it.is_uniform:
            return False
        return not depth or all(self._steps_evenly(each, depth - 1) for each in it.inputs)
