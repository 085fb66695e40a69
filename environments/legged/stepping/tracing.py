"""Which of a task's terms can be compiled with the physics: each is traced by itself, and then held to NumPy."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from environments.physics.state import Motion
from environments.tasks.task import State, Term
from trotline_tracer.graph import Untraceable
from trotline_tracer.jit import Jit, Symbols
from trotline_tracer.record import Fields, LaneRecord

_ROBOTS = 128
_RELATIVE, _ABSOLUTE = 2e-3, 2e-4  # the second is of the term's typical size, or of 1
_ON_EDGES = 2  # robots that may differ: rounding can put a value on the other side of a threshold, or of a stair's edge


def untraceable(terms: Mapping[str, Term], state_of: Callable[[Fields], State], record: LaneRecord) -> dict[str, str]:
    """The terms that a trace would not compute as NumPy does, each with the reason. `record` has robots in place."""
    sample, other = (_disturbed(record, state_of, seed) for seed in range(2))
    reasons: dict[str, str] = {}

    def full_state(s: Fields) -> State:
        previous, action, lift = Motion.of(s, "sample/"), s["sample/action"], s["sample/lift"]
        return replace(state_of(s), previous=previous, action=action, lift=lift, at_start=False)

    def results(s: Fields) -> dict[str, np.ndarray]:
        """Of the terms that nothing is known against yet."""
        state, found, on_what = full_state(s), {}, "symbols" if isinstance(s, Symbols) else "sample states"
        for name, term in terms.items():
            if name not in reasons:
                try:
                    found[name] = _checked(term(state), len(s))
                except Untraceable as error:
                    reasons[name] = str(error)
                except Exception as error:  # of a library that takes only numbers, say
                    reasons[name] = f"on {on_what} it raises {type(error).__name__}: {error}"
        return found

    with np.errstate(all="ignore"):
        expected, _, again = map(results, (sample, other, sample))
        for name in again:
            if not np.array_equal(expected[name], again[name], equal_nan=True):
                reasons[name] = "it gives other values for the same state, so it must draw numbers or keep a memory"
        results(Symbols(sample))  # a term that keeps any of these symbols is caught in the next trace
        for name, found in Jit(sample, results)().items():
            if not _agree(found, expected[name].astype(float)):
                reasons[name] = "its trace differs from NumPy, as when one robot's value depends on the others"
    return {name: reasons[name] for name in terms if name in reasons}


def _checked(result: np.ndarray, count: int) -> np.ndarray:
    if np.shape(result)[:1] != (count,):
        raise Untraceable(f"for {count} robot{'s' * (count > 1)} it gives the shape {np.shape(result)}")
    return np.array(result)


def _agree(found: np.ndarray, expected: np.ndarray) -> bool:
    if found.shape != expected.shape:
        return False
    typical = np.median(np.abs(np.nan_to_num(expected)))
    is_close = np.isclose(found, expected, _RELATIVE, _ABSOLUTE * max(typical, 1.0), equal_nan=True)
    return bool(np.sum(~is_close.reshape(_ROBOTS, -1).all(axis=1)) <= _ON_EDGES)


def _disturbed(record: LaneRecord, state_of: Callable[[Fields], State], seed: int) -> LaneRecord:
    """Copies of its robots in which half the values are off, by a little or by much, so that terms take every path."""
    rng, sample = np.random.default_rng(seed), LaneRecord(_ROBOTS, record.lanes, record.fields)
    sample.adopt(np.arange(_ROBOTS), record, np.arange(_ROBOTS) % len(record))
    state, longest = state_of(sample), int(sample["step_limit"].max())
    sample.update(**{f"sample/{name}": value for name, value in vars(state.motion).items()})
    sample.update(**{"sample/action": state.action, "sample/lift": state.lift})
    sizes = 10 ** rng.uniform(-2.5, 1, (_ROBOTS, 1))
    for name, field in sample.fields.items():
        if not field.kept:
            values = sample[name].reshape(_ROBOTS, field.rows.stop - field.first)
            scale = sizes * (100 if name == "contact_force" else 1) * (rng.random(values.shape) < 0.5)
            sample.update(**{name: (values + scale * rng.standard_normal(values.shape)).reshape(_ROBOTS, *field.shape)})
    sample.update(steps=rng.integers(2 * longest + 1, size=_ROBOTS), level=rng.random(_ROBOTS))  # evaluation is longer
    return sample
