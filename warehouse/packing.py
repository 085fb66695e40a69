"""Serialised values, which the broker stores and forwards without looking inside."""

import io
import pickle
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

_SMALL_BYTES = 4096  # such an array costs the broker more to handle by itself than to copy


@dataclass(frozen=True, slots=True, eq=False)
class Packed:
    """A pickle, and beside it the memory of its larger arrays, which is never copied into the pickle."""

    data: Any
    buffers: list[Any]
    is_dict: bool

    def __reduce__(self) -> tuple[Any, ...]:
        buffers = [pickle.PickleBuffer(buffer) for buffer in self.buffers]
        return Packed, (pickle.PickleBuffer(self.data), buffers, self.is_dict)


@dataclass(frozen=True, slots=True)
class Merged:
    """A dict built by `update`: fields laid over the dict, if any, that `set` stored. The reader merges."""

    base: Packed | None
    fields: dict[Hashable, Any]


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        # Pickle would make the reader's array read-only too. NumPy is looked up, not imported, so that a
        # program can import this package before it caps the BLAS threads.
        if isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ())):
            array: Any = value
            if not array.flags.writeable:
                return array.copy(order="K").__reduce_ex__(5)
        return NotImplemented


def pack(value: Any, copy: bool) -> Any:
    """Serialise a value. Without `copy` the result borrows the memory of the value's arrays.

    Plain numbers stay as they are, so that `set_max` can compare with what `set` stored.
    """
    if value is None or type(value) in (bool, int, float):
        return value
    stream = io.BytesIO()
    found: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if not (is_small := buffer.raw().nbytes < _SMALL_BYTES):
            found.append(buffer)
        return is_small

    _Pickler(stream, protocol=5, buffer_callback=stays_inside).dump(value)
    buffers = [bytearray(buffer.raw()) if copy else buffer.raw() for buffer in found]
    return Packed(stream.getvalue(), buffers, isinstance(value, dict))


def unpack(stored: Any, copy: bool) -> Any:
    """Rebuild a value, or a list of them. Without `copy` its arrays take over the buffers."""
    if isinstance(stored, Packed):
        buffers = [bytearray(memoryview(buffer)) for buffer in stored.buffers] if copy else stored.buffers
        return pickle.loads(stored.data, buffers=buffers)
    if isinstance(stored, Merged):
        merged = {} if stored.base is None else unpack(stored.base, copy)
        merged.update({name: unpack(field, copy) for name, field in stored.fields.items()})
        return merged
    if isinstance(stored, list):
        return [unpack(item, copy) for item in stored]
    return stored
