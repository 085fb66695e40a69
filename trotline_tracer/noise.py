"""Random numbers that are a function of a robot's key, its count of steps and a purpose, and so can be traced."""

import math
import zlib
from functools import cache

import numpy as np

from trotline_tracer.record import Fields, Record

_COUNTS = 2**24  # the count wraps around here, while float32 still holds it exactly


def seed(record: Record, rng: np.random.Generator) -> None:
    """Gives each robot a stream of its own."""
    record.declare({"noise_key": (), "noise_count": ()}, kept=True)
    key, count = rng.integers(_COUNTS // 2, size=2)
    record.update(noise_key=key + np.arange(len(record)), noise_count=count)


def advance(s: Fields) -> None:
    """After this, every purpose gets new numbers."""
    s.update(noise_count=(s["noise_count"] + 1) % _COUNTS)


def uniform(s: Fields, purpose: str, size: int) -> np.ndarray:
    """(n, size), from 0 up to 1."""
    return (_bits(s, purpose, size) >> 8).astype(np.float32) * 2.0**-24


def normal(s: Fields, purpose: str, size: int) -> np.ndarray:
    """(n, size), by the method of Box and Muller, which takes 32 bits for each pair."""
    bits = _bits(s, purpose, math.ceil(size / 2))
    radius = np.sqrt(-2 * np.log(((bits >> 12).astype(np.float32) + 0.5) * 2.0**-20))
    angle = (bits & 0xFFF).astype(np.float32) * (math.tau / 2**12)
    return np.concatenate([radius * np.cos(angle), radius * np.sin(angle)], axis=1)[:, :size]


def _bits(s: Fields, purpose: str, size: int) -> np.ndarray:
    stream = _mixed(_mixed(s["noise_key"].astype(np.uint32)) + s["noise_count"].astype(np.uint32))
    return _mixed(stream[:, None] ^ _salts(purpose, size))


@cache
def _salts(purpose: str, size: int) -> np.ndarray:
    return _mixed(np.arange(size, dtype=np.uint32) + zlib.crc32(purpose.encode()))


def _mixed(x: np.ndarray) -> np.ndarray:
    """MurmurHash3's finaliser: each bit of the result depends on every bit of x."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
