"""The emitter for processors with vectors: from a program to LLVM's text, with a robot in each lane.

The state is float32 (groups, rows, lanes), so that one group's fields are adjacent. Inputs and outputs are float32
(rows, stride), with a column for each robot.
"""

import struct
from collections.abc import Sequence

import numpy as np

from trotline_tracer.graph import Op
from trotline_tracer.program import Program

_COMPARISONS = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_ON_REALS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv", "negative": "fneg"}
_ON_BITS = {"add": "add", "multiply": "mul", "and": "and", "or": "or", "xor": "xor"}
_ON_BITS |= {"left_shift": "shl", "right_shift": "lshr"}
_CASTS = {"to_real": "uitofp", "to_whole": "fptosi", "to_bits": "bitcast", "from_bits": "bitcast"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "round": "rint"}


class Emitter:
    """`callees` are the names of the functions of `program.callees`."""

    PARAMETERS = (
        "ptr noalias %state, ptr noalias %scratch, ptr %lookups, ptr noalias %inputs, ptr noalias %outputs, i64 %stride"
    )
    FLAGS = "contract"

    def __init__(self, program: Program, lanes: int, callees: Sequence[str] = ()) -> None:
        self._program, self._lanes, self._callees = program, lanes, callees
        scalars = {"real": "float", "mask": "i1", "whole": "i32"}
        self._types = {name: self._vector(scalar) for name, scalar in scalars.items()} | {"index": "i64"}
        self._lines: list[str] = []
        self.declared: dict[str, None] = {}
        self._names: dict[int, str] = {}
        self._block = "entry"

    def module(self, name: str) -> str:
        """The function `name` for one group of lanes, and `run`, which calls it for each of them."""
        shifted = "ptr %own, ptr %scratch, ptr %lookups, ptr %in, ptr %out, i64 %stride"
        function, declarations = self.function(name), "\n".join(self.declared)
        return f"""{declarations}
{function}
define void @run({self.PARAMETERS}, i64 %count, i64 %rows) {{
entry:
br label %group
group:
%first = phi i64 [0, %entry], [%next, %group]
%offset = mul i64 %first, %rows
%own = getelementptr float, ptr %state, i64 %offset
%in = getelementptr float, ptr %inputs, i64 %first
%out = getelementptr float, ptr %outputs, i64 %first
call void @{name}({shifted})
%next = add i64 %first, {self._lanes}
%more = icmp slt i64 %next, %count
br i1 %more, label %group, label %end
end:
ret void
}}
attributes #0 = {{ nounwind "min-legal-vector-width"="{32 * self._lanes}" }}"""

    def function(self, name: str) -> str:
        """With its tables. `declared` then has the functions that it calls."""
        program, self._name, self._lines = self._program, name, self._prologue()
        for number, size in enumerate(program.index_sizes):
            self._lines.append(f"%indices{number} = alloca [{size} x i64]")
        for number, op in program.live():
            self._names[number] = self._constant(op) if op.kind == "constant" else f"%v{number}"
            if op.kind != "constant" and (result := self._operation(f"v{number}", op)):
                self._lines.append(f"%v{number} = {result}")
        tables = [_table(f"@{name}_table{number}", table) for number, table in enumerate(program.tables)]
        return "\n".join(
            [*tables, f"define void @{name}({self.PARAMETERS}) #0 {{", "entry:", *self._lines, "ret void", "}"]
        )

    def _operation(self, label: str, op: Op) -> str | None:
        """Writes the instructions for `op`, but returns the last if that gives its result."""
        kind, operands = op.kind, [self._names[each] for each in op.operands]
        types = [self._types.get(self._program.ops[each].type) for each in op.operands]
        if op.type == "real" and kind in _ON_REALS:
            return f"{_ON_REALS[kind]} {self.FLAGS} {types[0]} {', '.join(operands)}"
        if kind == "quotient":  # exactly rounded, whatever `FLAGS` allow
            return f"fdiv {types[0]} {', '.join(operands)}"
        if kind in _ON_BITS:
            return f"{_ON_BITS[kind]} {types[0]} {', '.join(operands)}"
        if kind in _COMPARISONS:
            return f"fcmp {_COMPARISONS[kind]} {types[0]} {', '.join(operands)}"
        if kind in _CASTS:
            return f"{_CASTS[kind]} {types[0]} {operands[0]} to {self._types[op.type]}"
        if kind in _INTRINSICS:
            return self._intrinsic(f"{_INTRINSICS[kind]}.{self._suffix}", (types[0], operands[0]))
        if kind == "where":
            return "select " + ", ".join(f"{type} {name}" for type, name in zip(types, operands, strict=True))
        return getattr(self, f"_{kind}")(label, op, *operands)

    def _load(self, label: str, op: Op, offset: str | None = None) -> str:
        address = self._address(label, op.detail, op.type, offset)
        if op.type == "real" and op.detail[0].startswith("table"):
            return self._spread(label, f"load float, ptr {address}, align 4")
        return f"load {self._types[op.type]}, ptr {address}, align 4"

    def _store(self, label: str, op: Op, value: str, offset: str | None = None) -> None:
        type = self._program.ops[op.operands[0]].type
        self._lines.append(
            f"store {self._types[type]} {value}, ptr {self._address(label, op.detail, type, offset)}, align 4"
        )

    def _address(self, label: str, detail: tuple[str, int], type: str, offset: str | None) -> str:
        (space, place), write = detail, self._lines.append
        base = f"@{self._name}_{space}" if space.startswith("table") else f"%{space}"
        if space in ("inputs", "outputs"):
            write(f"%{label}.row = mul i64 %stride, {place}")
            write(f"%{label}.at = getelementptr float, ptr {base}, i64 %{label}.row")
            return f"%{label}.at"
        element = "i64" if type == "index" else "float" if space.startswith("table") else self._row(space)
        if offset:
            write(f"%{label}.row = getelementptr {element}, ptr {base}, i64 {offset}")
        write(f"%{label}.at = getelementptr {element}, ptr {f'%{label}.row' if offset else base}, i64 {place}")
        return f"%{label}.at"

    def _look_up(self, label: str, op: Op, place: str) -> str:
        real, whole = self._types["real"], self._types["whole"]
        self._lines += [
            f"%{label}.slot = getelementptr ptr, ptr %lookups, i64 {op.detail}",
            f"%{label}.lookup = load ptr, ptr %{label}.slot",
            f"%{label}.place = fptosi {real} {place} to {whole}",
            f"%{label}.at = getelementptr float, ptr %{label}.lookup, {whole} %{label}.place",
        ]
        return self._gather(f"%{label}.at")

    def _call(self, label: str, op: Op) -> None:
        self.declared[f"declare void @{self._callees[op.detail]}({self.PARAMETERS})"] = None
        self._lines.append(f"call void @{self._callees[op.detail]}({self.PARAMETERS})")

    def _loop(self, label: str, op: Op, start: str, stop: str) -> None:
        before = self._block
        self._begin(f"{label}.head")
        self._lines.append(f"%{label} = phi i64 [{start}, %{before}], [%{label}.next, %{label}.again]")
        self._branch(label, f"icmp slt i64 %{label}, {stop}")

    def _end_loop(self, _: str, op: Op, index: str) -> None:
        self._begin(f"{index[1:]}.again")
        self._lines.append(f"{index}.next = add i64 {index}, 1")
        self._begin(f"{index[1:]}.end", after=f"{index[1:]}.head")

    def _when(self, label: str, op: Op, mask: str) -> None:
        self._branch(label, self._any(label, mask))

    def _end_when(self, _: str, op: Op, opening: str) -> None:
        self._begin(f"{opening[1:]}.end")

    def _branch(self, label: str, condition: str) -> None:
        self._lines += [f"%{label}.if = {condition}", f"br i1 %{label}.if, label %{label}.body, label %{label}.end"]
        self._lines.append(f"{label}.body:")
        self._block = f"{label}.body"

    def _begin(self, block: str, after: str | None = None) -> None:
        """Ends the current block with a jump to `after`, or else to the new one."""
        self._lines += [f"br label %{after or block}", f"{block}:"]
        self._block = block

    def _intrinsic(self, name: str, *arguments: tuple[str | None, str]) -> str:
        function = f"{self._types['real']} @llvm.{name}"
        self.declared[f"declare {function}({', '.join(str(type) for type, _ in arguments)})"] = None
        return f"call {self.FLAGS} {function}({', '.join(f'{type} {value}' for type, value in arguments)})"

    def _constant(self, op: Op) -> str:
        if op.type == "index":
            return str(op.detail)
        if op.type == "real":
            return self._splat("float", _literal(op.detail))
        return self._splat("i1", str(op.detail).lower()) if op.type == "mask" else self._splat("i32", str(op.detail))

    # What follows is all that the emitter for CUDA does otherwise.

    def _prologue(self) -> list[str]:
        return []

    @property
    def _suffix(self) -> str:
        return f"v{self._lanes}f32"

    def _vector(self, scalar: str) -> str:
        return f"<{self._lanes} x {scalar}>"

    def _row(self, space: str) -> str:
        return self._types["real"]

    def _splat(self, scalar: str, value: str) -> str:
        return f"splat ({scalar} {value})"

    def _spread(self, label: str, number: str) -> str:
        real = self._types["real"]
        self._lines += [
            f"%{label}.one = {number}",
            f"%{label}.first = insertelement {real} poison, float %{label}.one, i32 0",
        ]
        return f"shufflevector {real} %{label}.first, {real} poison, {self._types['whole']} zeroinitializer"

    def _gather(self, addresses: str) -> str:
        rest = ("i32", "4"), (self._types["mask"], "splat (i1 true)"), (self._types["real"], "poison")
        return self._intrinsic(
            f"masked.gather.{self._suffix}.v{self._lanes}p0", (self._vector("ptr"), addresses), *rest
        )

    def _any(self, label: str, mask: str) -> str:
        self._lines.append(f"%{label}.bits = bitcast {self._types['mask']} {mask} to i{self._lanes}")
        return f"icmp ne i{self._lanes} %{label}.bits, 0"


def _table(name: str, array: np.ndarray) -> str:
    is_whole = array.dtype.kind == "i"
    items = ", ".join(f"i64 {x}" if is_whole else f"float {_literal(x)}" for x in array.ravel().tolist())
    return f"{name} = private constant [{array.size} x {'i64' if is_whole else 'float'}] [{items}]"


def _literal(number: float) -> str:
    """LLVM takes a float32 as the bits of the double that equals it."""
    with np.errstate(over="ignore"):
        return "0x" + struct.pack(">d", float(np.float32(number))).hex()
