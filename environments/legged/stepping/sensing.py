"""The readings of a task's own sensors: late, biased and noisy."""

import numpy as np

from environments.tasks.task import State, Task
from trotline_tracer import noise
from trotline_tracer.record import Fields


def read_sensors(task: Task, s: Fields, state: State) -> dict[str, np.ndarray]:
    """Once at the start, and once after every step. Until a reading is due, the first one stands."""
    readings = {}
    for name, sensor in task.sensors.items():
        true, past, bias = sensor.term(state)[:, None] + 0.0, f"sensor_past/{name}", f"sensor_bias/{name}"
        if state.at_start:
            line = true.repeat(round(sensor.delay * task.control_rate) + 1, axis=1)
            s.update(**{bias: sensor.bias * noise.normal(s, bias, true.shape[2])})
        else:
            line = np.concatenate([true, s[past]], axis=1)  # a shift register, newest first
        s.update(**{past: line[:, :-1]})
        readings[name] = line[:, -1] + s[bias]
        if sensor.noise:
            readings[name] = readings[name] + sensor.noise * noise.normal(s, f"sensor/{name}", true.shape[2])
    return readings
