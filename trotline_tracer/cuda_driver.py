"""NVIDIA's driver, by ctypes: which cards there are, and running PTX on one. It needs no toolkit."""

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

NO_DRIVER = "there is no NVIDIA driver (libcuda.so.1)"
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76  # attributes of a device
_OUT_OF_MEMORY = 2


class DriverError(RuntimeError):
    pass


class Card(NamedTuple):
    name: str
    gigabytes: float
    capability: tuple[int, int]
    cuda: tuple[int, int]  # the newest version that the driver runs


def cards() -> list[Card]:
    """Those that this process may use. Raises DriverError where the driver is missing or fails."""
    found, version = [], _asked("cuDriverGetVersion")
    for number in range(_asked("cuDeviceGetCount")):
        device, name = _asked("cuDeviceGet", number), ctypes.create_string_buffer(100)
        _call("cuDeviceGetName", name, len(name), device)
        memory = _asked("cuDeviceTotalMem_v2", device, kind=ctypes.c_size_t)
        major, minor = (_asked("cuDeviceGetAttribute", each, device) for each in (_CAPABILITY_MAJOR, _CAPABILITY_MINOR))
        found.append(Card(name.value.decode(), memory / 1e9, (major, minor), (version // 1000, version % 1000 // 10)))
    return found


class Kernel:
    """In the card's primary context, which JAX uses too. The driver keeps a cache of what it makes of the PTX."""

    def __init__(self, ptx: bytes, card: int) -> None:
        handle = ctypes.c_void_p
        self._context = handle(_asked("cuDevicePrimaryCtxRetain", _asked("cuDeviceGet", card), kind=handle))
        _call("cuCtxSetCurrent", self._context)
        module = handle(_asked("cuModuleLoadData", ptx, kind=handle))
        self._function = handle(_asked("cuModuleGetFunction", module, b"run", kind=handle))

    def launch(self, blocks: int, threads: int, stream: int, arguments: Sequence[int]) -> None:
        """Each argument is of 64 bits."""
        values = (ctypes.c_uint64 * len(arguments))(*arguments)
        places = (ctypes.c_void_p * len(arguments))(*(ctypes.addressof(values) + 8 * k for k in range(len(arguments))))
        _call("cuCtxSetCurrent", self._context)
        _call("cuLaunchKernel", self._function, blocks, 1, 1, threads, 1, 1, 0, ctypes.c_void_p(stream), places, None)


@cache
def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DriverError(NO_DRIVER) from None
    _check(library, "cuInit", library.cuInit(0))
    return library


def _call(name: str, *arguments: Any) -> None:
    _check(_library(), name, getattr(_library(), name)(*arguments))


def _asked(name: str, *arguments: Any, kind: Any = ctypes.c_int) -> Any:
    """For a function that answers through its first argument."""
    _call(name, ctypes.byref(answer := kind()), *arguments)
    return answer.value


def _check(library: ctypes.CDLL, name: str, status: int) -> None:
    if status:
        library.cuGetErrorString(status, ctypes.byref(text := ctypes.c_char_p()))
        raise (MemoryError if status == _OUT_OF_MEMORY else DriverError)(
            f"NVIDIA's driver says, in {name}: {(text.value or b'error').decode()} ({status})"
        )
