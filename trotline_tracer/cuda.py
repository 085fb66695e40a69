"""The emitter for NVIDIA's GPUs: from a program to PTX, with a robot in each thread.

The state is float32 (warps, rows, 32), so that a warp reads each field in one piece. Scratch is each thread's own.
"""

import llvmlite.binding as llvm

from trotline_tracer import cache
from trotline_tracer.lanes import Emitter
from trotline_tracer.program import Program, end_of

WARP = 32
BLOCK = 32  # threads. Small blocks spread few robots over all of a card's multiprocessors
ARCHITECTURE = "sm_70"  # the oldest that is served. The driver compiles PTX for whichever card it has
_TRIPLE, _GLOBAL = "nvptx64-nvidia-cuda", "ptr addrspace(1)"


class CudaEmitter(Emitter):
    PARAMETERS = (
        f"{_GLOBAL} %global.state, ptr %lookups, {_GLOBAL} %global.inputs, {_GLOBAL} %global.outputs, i64 %stride"
    )
    FLAGS = "contract afn"  # a division and a root may be two bits off, which spares each a subroutine

    def _prologue(self) -> list[str]:
        casts = [f"%{name} = addrspacecast {_GLOBAL} %global.{name} to ptr" for name in ("state", "inputs", "outputs")]
        return [*casts, f"%scratch = alloca [{0 if self._program.callees else self._program.scratch_rows} x float]"]

    @property
    def _suffix(self) -> str:
        return "f32"

    def _vector(self, scalar: str) -> str:
        return scalar

    def _row(self, space: str) -> str:
        return f"[{WARP} x float]" if space == "state" else "float"

    def _splat(self, scalar: str, value: str) -> str:
        return value

    def _spread(self, label: str, number: str) -> str:
        return number

    def _gather(self, addresses: str) -> str:
        return f"load float, ptr {addresses}, align 4"

    def _any(self, label: str, mask: str) -> str:
        return f"icmp ne i1 {mask}, false"


def ptx(program: Program) -> bytes:
    """The kernel `run(state, inputs, outputs, count, *lookups)`, for a count of whole warps."""
    names = [f"callee{number}" for number in range(len(program.callees))]
    emitters = [*(CudaEmitter(callee, 1) for callee in program.callees), CudaEmitter(program, 1, names)]
    functions = [each.function(name) for each, name in zip(emitters, [*names, "robot"], strict=True)]
    intrinsics = {line for each in emitters for line in each.declared if "@llvm." in line}
    text = "\n".join([*sorted(intrinsics), *functions, _kernel(program)])
    if (code := cache.load(name := cache.key(ARCHITECTURE, text))) is None:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        module = llvm.parse_assembly(text)
        module.triple = _TRIPLE
        module.verify()
        machine = llvm.Target.from_triple(_TRIPLE).create_target_machine(ARCHITECTURE, opt=1)
        cache.store(name, code := machine.emit_assembly(module).encode())
    return code


def _kernel(program: Program) -> str:
    numbers = range(len(program.lookups))
    listed = "\n".join(
        f"%slot{k} = getelementptr ptr, ptr %lookups, i64 {k}\nstore ptr %lookup{k}, ptr %slot{k}" for k in numbers
    )
    further = "".join(f", ptr %lookup{k}" for k in numbers)
    return f"""declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
declare i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
define ptx_kernel void @run({_GLOBAL} %state, {_GLOBAL} %inputs, {_GLOBAL} %outputs, i64 %count{further}) {{
%lookups = alloca [{len(numbers)} x ptr]
{listed}
%thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
%block = call i32 @llvm.nvvm.read.ptx.sreg.ctaid.x()
%first = mul i32 %block, {BLOCK}
%robot = add i32 %first, %thread
%warp = udiv i32 %robot, {WARP}
%lane = urem i32 %robot, {WARP}
%own = getelementptr [{end_of(program.fields) * WARP} x float], {_GLOBAL} %state, i32 %warp, i32 %lane
%in = getelementptr float, {_GLOBAL} %inputs, i32 %robot
%out = getelementptr float, {_GLOBAL} %outputs, i32 %robot
call void @robot({_GLOBAL} %own, ptr %lookups, {_GLOBAL} %in, {_GLOBAL} %out, i64 %count)
ret void
}}
attributes #0 = {{ nounwind "denormal-fp-math-f32"="preserve-sign" }}"""
