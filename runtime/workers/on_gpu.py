"""Collecting on a GPU: one JAX program holds the actor and the traced step, and the rollout stays on the card."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple, cast

import numpy as np

from environments.adr import BOUNDARY_TEST, SamplingMix
from environments.base import Env
from environments.constraints import enforced
from environments.legged.config import LeggedConfig
from environments.legged.stepping.pooled import PooledStep
from environments.outcomes import Outcomes
from models.backends.jax_ops import JAX, Noise, jax, jnp
from models.backends.ops import Ops, Tensor
from models.errors import InputError
from models.normalizer import normalized
from runtime.health.liveness import alive
from runtime.workers.behaviour import Behaviour
from runtime.workers.episodes import Ledger, refuse
from runtime.workers.rollouts import BatchShape, Rollout
from trotline_tracer.in_jax import InJax
from trotline_tracer.record import LaneRecord, Record
from warehouse.stopwatch import spent

PLATFORM = "gpu"  # of JAX
POOL, RENEWED = 1024, 256  # starts in the pool, and how many of them are new in each rollout


class _Scaling(NamedTuple):
    """In place of a `Normalizer`, with numbers that a compiled program takes as arguments."""

    mean: Tensor
    gain: Tensor

    def __call__(self, xp: Ops, x: Tensor) -> Tensor:
        return normalized(xp, x, self.mean, self.gain)


def _device(card: int) -> Any:
    try:
        return jax.local_devices(backend=PLATFORM)[card]
    except RuntimeError as error:  # left to itself, JAX would go on with the CPU
        raise InputError(f"JAX cannot use the GPU. Mend that, or add --device cpu. It says: {error}") from None


class GpuCollector:
    """As `Collector`. While the card runs, the host makes new starts and books the episodes of the rollout before."""

    def __init__(self, env: Env, shape: BatchShape, rng: np.random.Generator, mix: SamplingMix, card: int) -> None:
        self._env, self._shape, self._mix = cast(LeggedConfig, env), shape, mix
        (self._world_rng, self._rng), self._device = rng.spawn(2), _device(card)
        jax.config.update("jax_default_device", self._device)
        self._step = PooledStep(self._env, POOL, RENEWED, self._world_rng)
        self._ledger = Ledger(env, shape.shard_size, self._world_rng, mix)
        self._numbers, self._made = np.zeros(POOL, int), 0  # of the starts in the pool, in the order of their making
        self._tests = np.zeros(2 * POOL, BOUNDARY_TEST)  # by those numbers, for as long as a start may be unbooked
        self._carried: tuple | None = None  # the state, the observation and the actor's memory
        self._program: Any = None
        self._unbooked: tuple | None = None
        self._clock = 0

    def collect(self, behaviour: Behaviour, version: int) -> Rollout:
        ledger, actor, length = self._ledger, behaviour.actor, self._shape.rollout_len
        ledger.ranges, ledger.test_prob = actor.ranges, behaviour.test_prob
        self._step.shard.set_max_levels(actor.levels)
        if self._program is None:
            with spent("startup"):
                self._prepare(behaviour, version)
        numbers = {each.name: x for each in fields(behaviour) if isinstance(x := getattr(behaviour, each.name), float)}
        may_end = np.float32((self._clock + 1 + np.arange(length)) % ledger.period == 0)
        self._clock += length
        given = (
            actor.weights,
            _Scaling(*actor.normalizer.mean_and_gain),
            numbers,
            actor.multipliers,
            int(self._rng.integers(2**31)),
            may_end,
        )
        with spent("physics"):
            lookups = [*self._kernel.lookups[:-1], self._step.pool.ravel().copy()]
            self._carried, steps, told = self._program(self._carried, lookups, *given)
        for each in jax.tree.leaves(told):
            each.copy_to_host_async()
        with spent("task"):
            outcomes, began = self._book(*self._unbooked) if self._unbooked else (Outcomes(), np.zeros(0))
            finished, oldest_running = ledger.take_tests()
            starts = self._numbers.copy()
            self._renew()
        with spent("physics"):
            told = jax.device_get(told)
        self._unbooked = told, starts, version
        terms = dict(zip(self._step.shard.task_step.rewards, told["terms"].tolist(), strict=True))
        if not told["is_finite"]:
            refuse(
                self._env,
                np.asarray(steps["cut_observation"]).reshape(-1, self._env.spaces.size),
                np.asarray(steps["reward"]),
                terms,
            )
        alive(self._shape.shard_size * length)
        booked: dict[str, Any] = {
            "outcomes": outcomes,
            "began": began,
            "tests": finished,
            "oldest_running": oldest_running,
        }
        return Rollout(version, **steps, **booked, terms=terms, earliest_unreported=ledger.earliest_unreported())

    def retune(self, env: Env) -> None:
        before = self._step.shard.task_step
        self._step.shard.retune(env)
        if self._carried:
            record = LaneRecord(self._shape.shard_size, 1, self._step.shard.record.fields)
            record.buffer[:] = self._kernel.buffer_of(self._carried[0])
            self._step.weigh(record)
            self._carried = self._kernel.state_of(record.buffer), *self._carried[1:]
        if self._step.shard.task_step is not before:
            self._program = None

    def close(self) -> None:
        self._carried = None

    def _prepare(self, behaviour: Behaviour, version: int) -> None:
        count, ledger = self._shape.shard_size, self._ledger
        self._kernel = InJax(self._step.trace(), count, self._device)
        self._program = jax.jit(lambda *arguments: self._rollout(behaviour, *arguments), donate_argnums=0)
        if self._carried is None:
            for _ in range(POOL // RENEWED):
                self._renew()
            record, observation = self._step.robots(
                places := self._world_rng.integers(POOL, size=count), self._world_rng
            )
            ledger.cohort, ledger.now = version, version * self._shape.rollout_len
            ledger.begin(np.arange(count), self._take_tests(self._numbers[places]))
            ledger.stagger(lambda rows: self._step.shard.shorten(record, rows))
            self._carried = (
                self._kernel.state_of(record.buffer),
                *jax.device_put((observation, behaviour.start(count)), self._device),
            )

    def _rollout(
        self,
        like: Behaviour,
        carried: tuple,
        lookups: list,
        weights: Tensor,
        scaling: Any,
        numbers: Mapping,
        multipliers: Mapping,
        seed: Tensor,
        may_end: Tensor,
    ) -> tuple:
        """The next `carried`, the fields of a `Rollout`, and what the host is told."""
        shape, memory_size = self._shape, like.actor.network.state_size
        behaviour = replace(like, actor=replace(like.actor, weights=weights, normalizer=scaling), xp=JAX, **numbers)

        def step(carried: tuple, given: tuple) -> tuple:
            (state, observation, memory), (key, flag) = carried, given
            action, records, after = behaviour.bind(self._env.spaces, cast(Any, Noise(key)))(observation, memory)
            state, made = self._kernel(state, lookups, action, jnp.full(shape.shard_size, flag))
            after = jnp.where((made["terminated"] | made["truncated"])[:, None], 0.0, after)
            return (state, made.pop("next_observation"), after), (observation, memory[:, :memory_size], records, made)

        keys = jax.random.split(jax.random.key(seed), shape.rollout_len)
        carried, (observations, memories, records, made) = jax.lax.scan(step, carried, (keys, may_end))
        terms = {name: made["terms"][..., k] for k, name in enumerate(self._step.shard.task_step.rewards)}
        steps = {
            "observation": jnp.concatenate([observations, carried[1][None]]),
            "records": behaviour.finish(records),
            "state": memories[:: shape.sequence_len],
            "reward": enforced(made["reward"], terms, multipliers),
            "terminated": made["terminated"],
            "truncated": made["truncated"] & ~made["terminated"],
            "cut_observation": made.pop("observation"),
        }
        is_finite = jnp.isfinite(steps["cut_observation"]).all() & jnp.isfinite(made["reward"]).all()
        return carried, steps, made | {"terms": made["terms"].mean(axis=(0, 1)), "is_finite": is_finite}

    def _renew(self) -> None:
        values, tests = self._ledger.drawn(RENEWED)
        numbers, self._made = (self._made + np.arange(RENEWED)) % len(self._tests), self._made + RENEWED
        self._numbers[self._step.renew(values)], self._tests[numbers] = numbers, tests

    def _take_tests(self, numbers: np.ndarray) -> np.ndarray:
        """A start tests a bound only the first time that it is taken, since its copies would tell little more."""
        tests, is_copy = self._tests[numbers], np.ones(len(numbers), bool)
        is_copy[np.unique(numbers, return_index=True)[1]] = False
        tests["bound"][is_copy] = self._tests["bound"][numbers] = -1
        return tests

    def _book(self, told: dict[str, np.ndarray], starts: np.ndarray, version: int) -> tuple[Outcomes, np.ndarray]:
        """The outcomes that a rollout has to report, and the steps at which those episodes began."""
        ledger, shard, outcomes, began = self._ledger, self._step.shard, [], []
        ledger.cohort, ledger.now = version, version * self._shape.rollout_len
        for t, (reward, ended) in enumerate(zip(told["reward"], told["terminated"] | told["truncated"], strict=True)):
            (at_end := Record(len(rows := np.flatnonzero(ended)))).update(
                **{name.removeprefix("ended/"): each[t, rows] for name, each in told.items() if "/" in name}
            )
            outcomes.append(ledger.book(reward, rows, lambda: shard.outcomes_of(at_end), shard.scores))
            began.append(ledger.reported_began)
            ledger.begin(rows, self._take_tests(starts[told["place"][t, rows].astype(int)]))
        return Outcomes.joined(outcomes), np.concatenate(began)
