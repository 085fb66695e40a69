"""What the tracer records, and what its machine code computes, beside NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from trotline_tracer import machine, noise
from trotline_tracer.arrays import look_up, may_hold
from trotline_tracer.graph import Untraceable
from trotline_tracer.jit import Jit
from trotline_tracer.program import Program
from trotline_tracer.record import LaneRecord, Record

SPECIAL = [0.0, 1.0, -1.0, 2.0, 0.5, np.nan, np.inf, -np.inf]


def record_of(count):
    return LaneRecord(count, machine.host().lanes)


def compiled(function, *arrays):
    return Jit(record_of(len(arrays[0])), lambda _, *given: {"y": function(*given)})(*arrays)["y"]


@pytest.mark.parametrize(
    ("function", "low", "high", "absolute"),
    [
        *((each, -10, 10, 1.5e-6) for each in (np.sin, np.cos)),
        *((each, -9, 9, 1e-7) for each in (np.tanh, np.arctan, np.floor, np.ceil, np.rint, np.trunc, np.sign)),
        *((each, -1.1, 1.1, 3e-7) for each in (np.arcsin, np.arccos)),
        *((each, -1, 1e3, 2e-7) for each in (np.log, np.sqrt, np.log1p)),
        (np.exp, -100, 100, 1e-34),
        *((lambda x, k=k: x**k, -5, 5, 0) for k in (2, 3, -2, 0.5, 0)),
        (lambda x: np.abs(x) ** 1.5, -5, 5, 0),
        (lambda x: 2.0**x, -5, 5, 0),
    ],
)
def test_functions_are_right_to_float32s_rounding_and_at_their_special_values(function, low, high, absolute):
    x = np.float32([*np.linspace(low, high, 1001), *SPECIAL])
    with np.errstate(all="ignore"):
        expected = np.float32(function(np.float64(x)))
    np.testing.assert_allclose(compiled(function, x), expected, rtol=2e-6, atol=absolute)


@pytest.mark.parametrize("function", [np.arctan2, np.minimum, np.maximum, np.hypot, np.less_equal, np.not_equal])
def test_functions_of_two_agree_in_every_quadrant_and_keep_a_nan(function):
    y, x = np.float32(np.meshgrid(*[[*np.linspace(-3, 3, 25), np.nan]] * 2)).reshape(2, -1)
    np.testing.assert_allclose(compiled(function, y, x), function(y, x), atol=5e-7)
    np.testing.assert_allclose(compiled(lambda y: function(y, 0.5), y), function(y, 0.5), atol=5e-7)


MATRIX = np.arange(9.0).reshape(3, 3) / 4 - 1
# Each takes arrays (n, 3), and gives one. Jumps lie where the test's numbers, which are sums of eighths, never fall.
UNARY = [
    np.abs, np.tanh, np.sin, np.square, np.negative, np.sort, np.zeros_like,
    lambda x: np.exp(-np.abs(x)),
    lambda x: np.sqrt(np.abs(x) + 1),
    lambda x: np.log(1 + x**2),
    lambda x: x.clip(-1, 0.5),
    lambda x: x @ MATRIX,
    lambda x: x[:, ::-1] - 0.25,
    lambda x: np.roll(x, 1, axis=1),
    lambda x: x - x.mean(axis=1, keepdims=True),
    lambda x: x + x.std(axis=1)[:, None],
    lambda x: x * x.max(axis=1, keepdims=True),
    lambda x: x / (1 + np.linalg.norm(x, axis=1, keepdims=True)),
    lambda x: (x + 0.0123) % 0.7,
    lambda x: (x > 0.0123).astype(float),
    lambda x: x * (x > 0.0123).sum(axis=1)[:, None],
    lambda x: x * ((x > 0.0123).all(axis=1) | ~(x > -0.0123).any(axis=1))[:, None],
    lambda x: ((x > 0.0123) + (x > 1.0123)) * 1.0,
    lambda x: np.interp(x, [-1, 0, 2], [3, 1, 2]),
    lambda x: np.column_stack([np.delete(x, 1, axis=1), x.prod(axis=1)]),
    lambda x: look_up(MATRIX, 3 * x + 0.0123),
]  # fmt: skip
BINARY = [
    np.add, np.subtract, np.multiply, np.minimum, np.maximum, np.cross,
    lambda x, y: x / (1 + np.abs(y)),
    lambda x, y: np.arctan2(x, 1 + y * y),
    lambda x, y: np.where((x > 0.0123) & ~(y > 0.0123), x, y),
    lambda x, y: x * np.einsum("ni,ni->n", x, y)[:, None],
    lambda x, y: y + np.vecdot(x, y)[:, None],
    lambda x, y: np.stack([x, y], axis=2).min(axis=2),
    lambda x, y: ((x[:, :, None] * y[:, None]) @ y[..., None])[..., 0],
]  # fmt: skip
EXPRESSIONS = st.recursive(
    st.sampled_from([0, 1]),
    lambda parts: st.tuples(st.sampled_from(UNARY), parts) | st.tuples(st.sampled_from(BINARY), parts, parts),
    max_leaves=6,
)


def evaluated(expression, *arrays):
    if isinstance(expression, int):
        return arrays[expression]
    return expression[0](*(evaluated(part, *arrays) for part in expression[1:]))


def assert_equals_numpy(expression):
    arrays = np.random.default_rng(0).integers(-16, 17, (2, 40, 3)) / 8
    found = compiled(lambda *given: evaluated(expression, *given), *arrays)
    np.testing.assert_allclose(found, evaluated(expression, *arrays), rtol=1e-4, atol=1e-4)


def test_each_kind_of_expression_equals_numpy():
    for expression in [*((each, 0) for each in UNARY), *((each, 0, 1) for each in BINARY)]:
        assert_equals_numpy(expression)


@settings(derandomize=True, max_examples=150)
@given(EXPRESSIONS)
def test_random_expressions_equal_numpy(expression):
    assert_equals_numpy(expression)


def test_the_usual_ways_of_changing_an_array_in_place_are_traced():
    def function(x):
        total, copy = np.zeros(x.shape), x.copy()
        total += x
        copy[x < 0] = 7.0
        copy[:, 0] *= 2
        return total + copy

    assert compiled(function, np.array([[1.0, -2.0], [-3.0, 4.0]])).tolist() == [[3, 5], [11, 8]]


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x: x if (x > 0).any() else -x, "branches"),
        (lambda x: np.array([max(each) for each in x]), "branches"),
        (lambda x: np.asarray(x, float), "plain numbers"),
        (lambda x: x[x > 0], "indexes by the state"),
        (np.cbrt, "no np.cbrt"),
        (lambda x: x.cumsum(axis=1), "no np.add.accumulate"),
    ],
)
def test_what_cannot_be_recorded_raises(function, reason):
    with pytest.raises(Untraceable, match=reason):
        compiled(function, np.ones((4, 3)))


def test_work_is_skipped_only_for_a_mask_that_is_known_to_be_false():
    seen = []
    compiled(lambda x: seen.extend([may_hold(x > 0), may_hold(0 * x > 0), may_hold(0 * x == 0)]) or x, -np.ones(3))
    assert seen == [True, False, True] and not may_hold(np.zeros(3, bool))


def test_a_look_up_never_reads_beyond_its_table():
    table, places = np.array([3.0, 4.0, 5.0]), np.array([-1e30, 1.9, 3.0, np.inf])
    assert compiled(lambda x: look_up(table, x), places).tolist() == look_up(table, places).tolist() == [3, 4, 5, 5]
    assert compiled(lambda x: look_up(table, x), np.array([np.nan]))[0] in table


def test_zeros_ones_and_repeats_record_nothing():
    program = Program()
    x, y = program.field("pair", 2)[()]
    product, before = x * y, len(program.ops)
    assert (x * 0, (1 * x + 0).number, (y * x).number, len(program.ops)) == (0, x.number, product.number, before)


@pytest.mark.parametrize("count", [5, 32, 37])
def test_a_function_changes_the_record_alike_in_numpy_and_compiled(count):
    def step(s, push):
        before = s["position"]
        s.update(position=before + s["speed"][:, None] * push, speed=s["speed"] + 1)
        return {"moved": s["position"] - before, "is_fast": s["speed"] > 3}

    push, records = (
        np.random.default_rng(0).integers(9, size=(count, 2, 1))[..., 0] * 1.0,
        (Record(count), record_of(count)),
    )
    for record in records:
        record.update(position=np.ones((count, 2)), speed=np.arange(count))
    first, jit = records[1]["position"], Jit(records[1], step)
    for _ in range(3):
        expected, found = step(records[0], push), jit(push)
        assert all(np.array_equal(found[name], expected[name]) for name in expected) and found["is_fast"].dtype == bool
    assert np.array_equal(records[0]["position"], records[1]["position"]) and (first == 1).all()


def test_a_robot_adopts_another_but_keeps_what_is_its_own():
    ours, theirs = record_of(20), record_of(40)
    for record, sign in ((ours, 1), (theirs, -1)):
        record.update(before=sign * np.arange(len(record)))
        record.declare({"key": ()}, kept=True)
        record.update(key=sign, after=np.full((len(record), 2), sign))
    ours.adopt(np.array([19, 2]), theirs, np.array([3, 33]))
    assert (
        ours["before"][[2, 3, 19]].tolist() == [-33, 3, -3] and ours["after"].sum() == 32 and (ours["key"] == 1).all()
    )


def test_noise_has_its_distribution_is_independent_and_is_the_same_when_compiled():
    def draw(s):
        noise.advance(s)
        return {"normal": noise.normal(s, "one", 5), "uniform": noise.uniform(s, "other", 3)}

    records = Record(2000), record_of(2000)
    for record in records:
        noise.seed(record, np.random.default_rng(0))
    drawn, found = [draw(records[0]) for _ in range(2)], Jit(records[1], draw)()
    for name, distribution in (("normal", "norm"), ("uniform", "uniform")):
        np.testing.assert_allclose(found[name], drawn[0][name], atol=1e-5)
        assert stats.kstest(found[name].ravel(), distribution).pvalue > 0.01
    columns = np.hstack([*drawn[0].values(), *drawn[1].values()])
    correlations = np.corrcoef(np.hstack([columns[1:], columns[:-1]]).T)  # by purpose, by step and by robot
    assert np.abs(correlations - np.eye(len(correlations))).max() < 0.09
