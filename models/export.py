"""An actor, with its controller where it has one, as one function of named tensors; and that as ONNX."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from models.actions import Choices
from models.actor import Actor
from models.controller import Controller
from models.ops import NUMPY, Ops, Tensor

TOLERANCE = 1e-4


@dataclass(frozen=True)
class Policy:
    """All that is deployed."""

    actor: Actor
    readings: dict[str, int]  # the inputs other than `state`, with their sizes
    controller: Controller | None = None

    @property
    def state_size(self) -> int:
        return self.actor.network.state_size + (self.controller.state_size if self.controller else 0)

    @property
    def inputs(self) -> dict[str, int]:
        return self.readings | ({"state": self.state_size} if self.state_size else {})

    @property
    def outputs(self) -> dict[str, int]:
        action = {"joint_target" if self.controller else "action": self.actor.actions.size}
        return action | ({"next_state": self.state_size} if self.state_size else {})

    def __call__(self, xp: Ops, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        state = inputs["state"] if self.state_size else None
        if self.controller is None:
            action, state = self.actor.act(xp, inputs, state)
            return {"action": action} | ({"next_state": state} if self.state_size else {})
        split, remembers = self.controller.state_size, self.actor.network.state_size > 0
        own, memory = inputs["state"][:, :split], inputs["state"][:, split:] if remembers else None
        action, memory = self.actor.act(xp, {**inputs, **self.controller.observe(xp, inputs["command"], own)}, memory)
        target, _, own = self.controller.drive(xp, action, inputs["command"], own)
        return {"joint_target": target, "next_state": xp.concat([own, memory]) if remembers else own}


def to_onnx(policy: Policy) -> bytes:
    from models.onnx_ops import Graph

    graph = Graph()
    results = policy(graph, {name: graph.input(name, size) for name, size in policy.inputs.items()})
    model = graph.model({name: (results[name], size) for name, size in policy.outputs.items()})
    return model.SerializeToString()


def check_onnx(policy: Policy, model: bytes, rng: np.random.Generator, steps: int = 200) -> float:
    """The largest difference between the file and the policy over consecutive steps, each with its own state."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    actions = policy.actor.actions
    unit = 1.0 if isinstance(actions, Choices) else np.maximum(np.abs(actions.scale), 1)
    ours = theirs = {"state": np.zeros((4, policy.state_size), np.float32)} if policy.state_size else {}
    differences = []
    for _ in range(steps):
        readings = trial_readings(policy, rng)
        expected = list(policy(NUMPY, readings | ours).values())
        got = session.run(list(policy.outputs), readings | theirs)
        differences.append(np.abs((got[0] - expected[0]) / unit).max())
        if policy.state_size:
            ours, theirs = {"state": expected[1]}, {"state": got[1]}
    return float(np.max(differences))


def trial_readings(policy: Policy, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Four rows of inputs: two as in training, one that saturates the normaliser, and one of zeros."""
    actor, spread = policy.actor, np.array([[1.0], [1.0], [30.0], [0.0]])
    row = actor.normalizer.mean + actor.normalizer.std * spread * rng.standard_normal((4, len(actor.normalizer.mean)))
    row[3] = 0
    groups = dict(zip(actor.inputs, np.split(row, np.cumsum(list(actor.inputs.values()))[:-1], axis=1), strict=True))
    return {
        name: np.asarray(groups.get(name, spread * rng.standard_normal((4, size))), np.float32)
        for name, size in policy.readings.items()
    }
