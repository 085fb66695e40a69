"""The compiled engine's machine code, shared by a session's processes, so that LLVM compiles each program once."""

import hashlib
import tempfile
from pathlib import Path

from trotline_tracer import machine


def share_in(folder):
    """Programs are still traced and verified in every process. Code is reused for the same text and processor."""
    parse, create = machine._module, machine.llvm.create_mcjit_compiler

    def named(text, processor):
        module = parse(text, processor)
        module.name = hashlib.sha256(f"{processor}{text}".encode()).hexdigest()
        return module

    def store(module, code):
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(code)
        Path(file.name).replace(folder / module.name)

    def fetch(module):
        return (folder / module.name).read_bytes() if (folder / module.name).exists() else None

    def caching(module, target):
        engine = create(module, target)
        engine.set_object_cache(store, fetch)
        return engine

    machine._module, machine.llvm.create_mcjit_compiler = named, caching
