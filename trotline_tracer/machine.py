"""From a recorded program to machine code, for this host's processor or for another."""

import ctypes
import math
from dataclasses import dataclass
from functools import lru_cache, partial
from weakref import WeakKeyDictionary

import llvmlite.binding as llvm
import numpy as np

from trotline_tracer import cache
from trotline_tracer.lanes import Emitter
from trotline_tracer.program import Program

_SIGNATURE = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 5, *[ctypes.c_int64] * 3)


@dataclass(frozen=True)
class Processor:
    """In LLVM's terms. Every process asks its own host, and no code is sent, so hosts may differ."""

    triple: str
    name: str
    features: str
    lanes: int

    def target_machine(self) -> llvm.TargetMachine:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
        return llvm.Target.from_triple(self.triple).create_target_machine(self.name, self.features, opt=1, jit=True)


@lru_cache
def host() -> Processor:
    features = llvm.get_host_cpu_features()
    lanes = 16 if features.get("avx512f") else 8
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten(), lanes)


class Function:
    """A program compiled for this process. The tracer has already optimised it, so LLVM only selects instructions."""

    def __init__(self, text: str, processor: Processor, callees: tuple["Function", ...]) -> None:
        self.name = "f" + cache.key(processor, text)
        self._callees = callees  # whose code must outlive this
        for callee in callees:
            llvm.add_symbol(callee.name, callee._address)
        self._engine = llvm.create_mcjit_compiler(_module(text, processor), processor.target_machine())
        self._engine.set_object_cache(partial(_store, self.name), partial(_load, self.name))
        self._engine.finalize_object()
        self._address: int = self._engine.get_function_address("group")
        self.run = _SIGNATURE(self._engine.get_function_address("run"))


def compiled(program: Program, processor: Processor) -> Function:
    """Programs with the same operations share their code."""
    if (function := _known.setdefault(program, {}).get(processor)) is None:
        callees = tuple(compiled(callee, processor) for callee in program.callees)
        text = Emitter(program, processor.lanes, [callee.name for callee in callees]).module("group")
        function = _known[program][processor] = _function(text, processor, callees)
    return function


_known: WeakKeyDictionary[Program, dict[Processor, Function]] = WeakKeyDictionary()
_function = lru_cache(maxsize=32)(Function)


def aligned_zeros(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Starting on a cache line: a vector that lies across two is slower to load."""
    spare: np.ndarray = np.zeros(math.prod(shape) + 16, dtype)
    first = -spare.ctypes.data % 64 // spare.itemsize
    return spare[first : first + math.prod(shape)].reshape(shape)


def _store(name: str, _: llvm.ModuleRef, code: bytes) -> None:
    cache.store(name, code)


def _load(name: str, _: llvm.ModuleRef) -> bytes | None:
    return cache.load(name)


def _module(text: str, processor: Processor) -> llvm.ModuleRef:
    module = llvm.parse_assembly(text)
    module.triple = processor.triple
    module.verify()
    return module
