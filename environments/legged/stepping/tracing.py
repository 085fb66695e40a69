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


def untraceable(terms: Mapping[str, Term], state_of: Callable[[Fields], State], record: LaneRecord) -> dict[str, str]:
    """The terms that a trace would not compute as NumPy does, each with the reason. `record` has robots in place."""
    sample = _disturbed(record, state_of)

    def full_state(s: Fields) -> State:
        previous, action, lift = Motion.of(s, "sample/"), s["sample/action"], s["sample/lift"]
        return replace(state_of(s), previous=previous, action=action, lift=lift, at_start=False)

    reasons, expected, symbols = {}, {}, full_state(Symbols(sample))
    with np.errstate(all="ignore"):
        for name, term in terms.items():
            expected[name] = np.array(term(state := full_state(sample)), float)
            if not np.array_equal(expected[name], term(state), equal_nan=True):
                reasons[name] = "it gives other values for the same state, so it must draw numbers or keep a memory"
                continue
            try:
                term(symbols)
            except Untraceable as error:
                reasons[name] = str(error)
            except Exception as error:  # of a library that takes only numbers, say
                reasons[name] = f"on symbols it raises {type(error).__name__}: {error}"

        def the_rest(s: Fields) -> dict[str, np.ndarray]:
            state = full_state(s)
            return {name: np.asarray(term(state))[:1] for name, term in terms.items() if name not in reasons}

        for name, found in Jit(sample, the_rest)().items():
            typical = np.median(np.abs(np.nan_to_num(expected[name])))
            tolerance = _RELATIVE, _ABSOLUTE * max(typical, 1.0)
            if found.shape != expected[name].shape or not np.allclose(
                found, expected[name], *tolerance, equal_nan=True
            ):
                reasons[name] = (
                    "its trace gives other values than NumPy, as when one robot's value depends on the others"
                )
    return {name: reasons[name] for name in terms if name in reasons}


def _disturbed(record: LaneRecord, state_of: Callable[[Fields], State]) -> LaneRecord:
    """Copies of its robots in which half the values are off, by a little or by much, so that terms take every path."""
    rng, sample = np.random.default_rng(0), LaneRecord(_ROBOTS, record.lanes, record.fields)
    sample.adopt(np.arange(_ROBOTS), record, np.arange(_ROBOTS) % len(record))
    state = state_of(sample)
    sample.update(**{f"sample/{name}": value for name, value in vars(state.motion).items()})
    sample.update(**{"sample/action": state.action, "sample/lift": state.lift})
    sizes = 10 ** rng.uniform(-2.5, 1, (_ROBOTS, 1))
    for name, field in sample.fields.items():
        if not field.kept:
            values = sample[name].reshape(_ROBOTS, field.rows.stop - field.first)
            scale = sizes * (100 if name == "contact_force" else 1) * (rng.random(values.shape) < 0.5)
            sample.update(**{name: (values + scale * rng.standard_normal(values.shape)).reshape(_ROBOTS, *field.shape)})
    return sample
