"""A traced function as one operation of a JAX program, whose state stays on the device.

On a GPU it is the CUDA kernel. Where JAX has only the CPU it is the same program with one lane, which is for tests.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from trotline_tracer import cuda, cuda_driver, machine
from trotline_tracer.jit import Trace
from trotline_tracer.program import end_of


class InJax:
    """`trace` is of a record with one lane. `count` robots must be whole warps."""

    def __init__(self, trace: Trace, count: int, device: Any) -> None:
        self._trace, self._count, self._device, program = trace, count, device, trace.program
        self._lanes = cuda.WARP if device.platform == "gpu" else 1
        self.lookups = [jax.device_put(np.float32(each).ravel(), device) for each in program.lookups]
        if device.platform == "gpu":
            self._kernel = cuda_driver.Kernel(cuda.ptx(program), device.local_hardware_id)
        else:
            self._function = machine.compiled(program, replace(machine.host(), lanes=1))

    def state_of(self, buffer: np.ndarray) -> jax.Array:
        """From a record's."""
        return jax.device_put(buffer.reshape(-1, self._lanes, buffer.shape[1]).swapaxes(1, 2).copy(), self._device)

    def buffer_of(self, state: jax.Array) -> np.ndarray:
        return np.asarray(state).swapaxes(1, 2).reshape(self._count, -1, 1)

    def __call__(self, state: Any, lookups: Sequence[Any], *arrays: Any) -> tuple[Any, dict[str, Any]]:
        """The next state, which takes the place of this one, and the function's results."""
        trace, count = self._trace, self._count
        inputs = jnp.concatenate([each.reshape(count, -1).T for each in arrays], dtype=jnp.float32)
        shapes = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in (state.shape, (end_of(trace.outputs), count))]
        state, outputs = buffer_callback(self._run, shapes, input_output_aliases={0: 0})(state, inputs, *lookups)
        named = {name: outputs[field.rows].T.reshape(count, *field.shape) for name, field in trace.outputs.items()}
        return state, named | {name: named[name] > 0 for name in trace.masks}

    def _run(self, context: Any, results: Sequence[Any], _: Any, *given: Any) -> None:
        count = self._count
        if self._device.platform == "gpu":
            state, outputs, inputs, *lookups = (each.__cuda_array_interface__["data"][0] for each in (*results, *given))
            self._kernel.launch(
                count // cuda.BLOCK, cuda.BLOCK, context.stream, [state, inputs, outputs, count, *lookups]
            )
        else:
            state, outputs, inputs, *lookups = (np.asarray(each).ctypes.data for each in (*results, *given))
            scratch, listed = np.zeros(self._trace.program.scratch_rows, np.float32), np.array(lookups, np.uintp)
            rows = end_of(self._trace.program.fields)
            self._function.run(state, scratch.ctypes.data, listed.ctypes.data, inputs, outputs, count, count, rows)
