"""Lanes keep to themselves, and the code is right for other processors than this one."""

import platform
from dataclasses import replace

import numpy as np
import pytest

from environments.physics.engines.compiled import backend, solver
from environments.physics.engines.compiled.contacts import Shapes
from environments.physics.engines.compiled.kernel import Kernel, Options
from environments.physics.parameters import PHYSICS_DT, Physics
from trotline_tracer import machine
from trotline_tracer.lanes import Emitter

WALKER = Physics(payload=1.0, delay=0.01)
NEIGHBOURS = [Physics(motor_strength=0.0), Physics(roughness=0.1), Physics(joint_friction=0.5), Physics(slope=0.9)]


def test_a_robots_motion_depends_neither_on_its_lane_nor_on_its_neighbours(rig, a1):
    alone = rig(a1, "compiled", WALKER).trot()
    crowd = rig(a1, "compiled", *[*NEIGHBOURS, WALKER] * 8).trot()
    assert crowd.height[-1, 0] < 0.4 * a1.height
    for row in range(4, 40, 5):
        for name in ("position", "rotation", "joint_pos", "joint_vel"):
            np.testing.assert_array_equal(getattr(crowd, name)[:, row], getattr(alone, name)[:, 0])


@pytest.mark.parametrize("wild", [np.nan, np.inf, 1e30])
def test_a_diverged_robot_spoils_no_other_and_a_reset_mends_it(rig, a1, wild):
    alone = rig(a1, "compiled", WALKER).trot()
    pair = rig(a1, "compiled", Physics(roughness=0.05, joint_friction=0.3), WALKER)
    pair.kick(np.array([0]), np.full((1, 3), wild))
    with np.errstate(all="ignore"):
        path = pair.trot()
        assert not np.abs(path.position[-1, 0]).max() < 1e6
        np.testing.assert_array_equal(path.joint_pos[:, 1], alone.joint_pos[:, 0])
        pair.restart([0], [WALKER])
    np.testing.assert_array_equal(pair.trot().joint_pos[:, 0], alone.joint_pos[:, 0])


@pytest.mark.parametrize("change", [{"lanes": 4}, {"lanes": 8}, {"lanes": 16}, {"name": "x86-64", "features": ""}])
def test_other_widths_and_a_processor_without_avx_move_alike(rig, a1, monkeypatch, change):
    if "name" in change and platform.machine() != "x86_64":
        pytest.skip("this host cannot run x86-64 code")
    physics = [WALKER, Physics(roughness=0.02), Physics(joint_friction=0.3)] * 7
    usual, other = rig(a1, "compiled", *physics).trot(15), replace(machine.host(), **change)
    monkeypatch.setattr(machine, "host", lambda: other)
    np.testing.assert_allclose(rig(a1, "compiled", *physics).trot(15).joint_pos, usual.joint_pos, atol=1e-3)


def test_it_compiles_for_aarch64(servo8):
    processor = machine.Processor("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=8)
    kernel = Kernel(Shapes(servo8), Options(False, None, PHYSICS_DT, False), processor.lanes)
    code = processor.target_machine().emit_object(machine._module(Emitter(kernel.program, 8).module("step"), processor))
    assert (code[:4], int.from_bytes(code[18:20], "little")) == (b"\x7fELF", 183) and len(code) > 20_000


def test_contacts_beyond_the_cap_are_left_out_and_counted_in_their_own_lane(rig, a1, monkeypatch):
    usual = rig(a1, "compiled", WALKER)
    usual.hold(20)
    assert usual.record["overflows"] == 0
    monkeypatch.setattr(solver, "MOST_CONTACTS", 3)
    monkeypatch.setattr(backend, "_kernel", Kernel)
    pair = rig(a1, "compiled", WALKER, WALKER)
    pair.restart([1], [WALKER], drop=9.0)
    pair.hold(1)
    assert pair.record["overflows"].tolist() == [4, 0]  # one foot in each physics step
    assert np.count_nonzero(pair.contact_forces()[0].any(axis=1)) == 3
