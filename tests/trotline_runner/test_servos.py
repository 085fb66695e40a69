"""The servo drivers on sound servos, their protocols, and the servo file."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from tests.trotline_runner.exports import EXAMPLE, exported
from tests.trotline_runner.servo_rig import servo_rig  # noqa: F401
from trotline.devices.servo_protocols import Dynamixel, Feetech, Packet
from trotline_runner.drivers.servo_file import Servo, ServoFile
from trotline_runner.errors import Refused, SafeStop
from trotline_runner.robot import Wiring
from trotline_runner.states.pace import Pace


def test_angles_speeds_and_health_cross_the_bus_in_the_urdfs_terms(rig):
    robot, body = rig.connect(), rig.device.body
    assert robot.objection(1.0) == "" and rig.device.motors == "off"
    link, start, target = rig.link(robot), body.pos.copy(), rig.pose + np.linspace(-0.3, 0.3, 8)
    assert np.abs(rig.play(link, start, 0.1)["joint_pos"] - start).max() < 0.03  # no leap to the stale goal
    moving = rig.play(link, target, 0.04)
    assert np.abs(body.vel).max() > 3  # the low top speed is lifted
    np.testing.assert_allclose(moving["joint_vel"], body.vel, atol=0.03)
    readings = rig.play(link, target, 0.5)
    np.testing.assert_allclose(readings["joint_pos"], body.pos, atol=1e-3)
    np.testing.assert_allclose(body.pos, target, atol=0.03)
    assert readings["temperature"].tolist() == [35] * 8 and readings["voltage"] == pytest.approx([8.2] * 8)
    robot.stop()
    assert (rig.device.motors, rig.device.rejected) == ("off", 0)


def test_a_servo_that_falls_silent_is_named_and_the_others_are_switched_off(rig, monkeypatch):
    monkeypatch.setattr("trotline_runner.drivers.servos.STOP_SECONDS", 0.2)
    link = rig.link(robot := rig.connect())
    rig.play(link, rig.pose, 0.02)
    rig.chain.ids[2] = 99
    with pytest.raises(SafeStop, match="nothing came from servo 6"):
        link.read(0.11)
    with pytest.raises(SafeStop, match=r"servos \[6\] do not answer, and may still hold"):
        robot.stop()
    assert rig.chain.powered.tolist() == [joint == 2 for joint in range(8)]


def test_only_a_dynamixel_gives_up_on_a_silent_host_and_the_next_run_clears_that(rig):
    link = rig.link(rig.connect())
    rig.play(link, rig.pose, 0.3)
    for _ in range(110):
        rig.device.step()
    rig.play(link, rig.pose + 0.2, 0.3)
    assert np.mean(rig.device.body.pos - rig.pose) == pytest.approx(0.2 * (rig.maker == "feetech"), abs=0.03)
    rig.play(rig.link(rig.connect()), rig.pose - 0.2, 0.3)
    assert np.mean(rig.device.body.pos - rig.pose) == pytest.approx(-0.2, abs=0.03)


def test_what_would_go_wrong_is_refused_first(rig):
    assert "--gains" in rig.connect().objection(0.5)
    rig.chain.registers[0][rig.chain._protocol.MODE] = 1
    assert "servo 8 is in mode 1" in rig.connect().objection(1)
    name = rig.manifest["joint_names"][0]
    for zero, words in ((None, "no zero"), (int(rig.chain.zeros[0]) - 1600, "end of its servo's turn")):
        rig.chain.registers[0][rig.chain._protocol.MODE] = rig.chain._protocol.POSITION_MODE
        replace(rig.file, joints=rig.file.joints | {name: Servo(8, 1, zero)}).save()
        assert words in rig.connect().objection(1)
    replace(rig.file, baud=115200).save()
    with pytest.raises(Refused, match=r"do not answer.*baud"):
        rig.connect()
    with pytest.raises(Refused, match="has no option speed"):
        rig.connect(speed="1")
    with pytest.raises(Refused, match="cannot use /dev/no-such-port"):
        rig.connect(port="/dev/no-such-port")


def test_servos_that_a_dead_run_left_on_are_named_and_closing_switches_off_its_own(rig, capsys):
    rig.play(rig.link(rig.connect()), rig.pose, 0.02)
    rig.connect().close()
    assert "still have their torque on" in capsys.readouterr().out and rig.device.motors == "driven"
    rig.play(rig.link(robot := rig.connect()), rig.pose, 0.02)
    robot.close()
    assert rig.device.motors == "off"


def test_a_correction_is_saved_beside_the_earlier_file(rig):
    robot, before = rig.connect(), rig.file.path.read_text()
    robot.save(Wiring.of(robot))
    assert rig.file.path.with_name("servos.json.1").read_text() == before
    saved = ServoFile.load(rig.file.path, rig.manifest["joint_names"]).joints
    assert {name: replace(servo, found_with=None) for name, servo in saved.items()} == rig.file.joints


def test_an_imu_comes_from_a_serial_port_or_from_a_file(rig, tmp_path, monkeypatch):
    rig.device.body.hang((0, 0.3, 0))
    clock = SimpleNamespace(monotonic=lambda: 0.002 * rig.device.body.steps, sleep=lambda _: rig.device.step())
    monkeypatch.setattr("trotline_runner.drivers.imu.time", clock)
    for _ in range(400):
        rig.device.step()
    readings = rig.link(rig.connect(imu=rig.device.imu.name)).read(0)
    np.testing.assert_allclose(readings["gravity"], [np.sin(0.3), 0, -np.cos(0.3)], atol=2e-3)

    (tmp_path / "imu.py").write_text(
        "class Imu:\n    def read(self): return {'stamp': 1, 'gyro': [0, 0, 2], 'gravity': [0, 0, 9.8]}\nconnect = Imu"
    )
    readings = rig.link(rig.connect(imu=str(tmp_path / "imu.py"))).read(0)
    np.testing.assert_allclose([readings["gyro"], readings["gravity"]], [[0, 0, -2], [0, 0, -1]], atol=1e-9)


def test_a_shipped_driver_needs_a_verdict_and_a_dead_man_switch(rig, servo8, run):
    words = f"policy --option port={rig.device.bus.name} --option servos={rig.file.path}"
    status, output = run(servo8, rig.maker, words)
    assert status == 2 and "no verdict" in output and "--force" in output and not rig.chain.taken
    status, output = run(servo8, rig.maker, f"{words} --force")
    assert status == 2 and "no dead-man switch" in output and rig.device.motors == "off"


def test_a_shipped_driver_does_not_run_on_guessed_motors_unless_forced(rig, run, tmp_path):
    export = exported(tmp_path / "guessed", "servo8")
    manifest = json.loads((export.folder / "manifest.json").read_text())
    (export.folder / "manifest.json").write_text(json.dumps(manifest | {"guessed": ["torque_limit"]}))
    words = f"policy --option port={rig.device.bus.name} --option servos={rig.file.path}"
    status, output = run(export, rig.maker, words)
    assert status == 2 and "a guess at the motors' torque limit" in output and rig.device.motors == "off"
    assert "no dead-man switch" in run(export, rig.maker, f"{words} --force --log {tmp_path / 'forced.csv'}")[1]


@pytest.mark.parametrize(
    ("protocol", "ping"), [(Feetech, "ff ff 01 02 01 fb"), (Dynamixel, "ff ff fd 00 01 03 00 01 19 4e")]
)
def test_the_makers_example_packet_is_read_in_pieces_and_a_wrong_bit_spoils_it(protocol, ping):
    raw = bytes.fromhex(ping)
    stream = bytearray(b"\x07" + raw[:-3])
    assert protocol().split(stream) == []
    stream += raw[-3:] + raw[:-1] + bytes([raw[-1] ^ 1])
    assert protocol().split(stream) == [Packet(1, 1, b""), None] and not stream


def test_bytes_that_look_like_a_header_cross_the_bus_whole(rig):
    bus, value = rig.connect()._bus, int.from_bytes(b"\xff\xff\xfd\x00", "little")
    bus.store(200, 4, {3: value})
    assert bus.fetch([3], 200, 4) == {3: b"\xff\xff\xfd\x00"}


NAMES = ["hip", "knee"]
GOOD = """{"format": 1, "baud": 57600, "imu_mounting": [0, 0, 1.57],
"joints": {"knee": {"id": 4, "sign": -1, "zero": 2000}, "hip": {"id": 3, "sign": 1, "zero": null}}}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_servo_file_of_format_1_is_read_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "servos.json").write_text(GOOD, encoding, newline="\r\n")
    joints = {"knee": Servo(4, -1, 2000), "hip": Servo(3, 1, None)}
    assert ServoFile.load(path, NAMES) == ServoFile(path, 57600, (0, 0, 1.57), joints)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 3', "format 3"),
        ("2000", '2000, "found_with": {"reversed": 1}', "found_with of knee lacks homing_offset"),
        ('"id": 4', '"id": 3', "both have id 3"),
        ('"id": 4', '"id": 254', "from 0 to 252"),
        ('"sign": -1', '"sign": true', "1 or -1"),
        ("2000", "NaN", "whole number"),
        ("1.57", "90", "in radians"),
        ('"hip"', '"knee"', "knee is given twice"),
        ('"hip"', '"hap"', "'hap', which is none of hip, knee.*another robot"),
        (', "zero": null', "", "hip lacks zero"),
        ("}}}", "}},}", "line 2"),
    ],
)
def test_a_wrong_servo_file_is_refused_by_name(tmp_path, old, new, words):
    (path := tmp_path / "servos.json").write_text(GOOD.replace(old, new))
    with pytest.raises(Refused, match=words):
        ServoFile.load(path, NAMES)


def test_a_missing_servo_file_is_drafted(tmp_path):
    with pytest.raises(Refused, match="a draft is written"):
        ServoFile.load(path := tmp_path / "servos.json", NAMES)
    assert ServoFile.load(path, NAMES).joints == {"hip": Servo(1, 1, None), "knee": Servo(2, 1, None)}


def test_damping_after_a_fall_switches_the_torque_off_and_the_next_target_on_again(rig):
    link = rig.link(rig.connect())
    rig.play(link, rig.pose, 0.1)
    link.damp(rig.pose, np.zeros(8))
    assert rig.device.motors == "off"
    readings = rig.play(link, rig.pose + 0.2, 0.5)
    np.testing.assert_allclose(readings["joint_pos"], rig.pose + 0.2, atol=0.03)


def test_a_bus_that_cannot_keep_the_rate_is_named(rig, monkeypatch):
    monkeypatch.setattr("signal.setitimer", lambda *_: None)
    link = rig.link(rig.connect())
    link.robot.clock = clock = EXAMPLE["FastClock"]()
    pace = Pace(link, 0.005)
    for _ in range(201):
        assert not pace.problem()
        pace.tick()
        with pace.exchange():
            clock.sleep(0.008)
    assert "should take 5: 8 ms of each go to the robot, so the servo bus cannot keep this rate" in pace.problem()


def test_a_late_answer_to_another_question_is_not_taken_for_the_torque_switch(rig, monkeypatch):
    robot, receive, late = rig.connect(), rig.chain.receive, rig.chain._protocol.status(8, bytes(19))
    rig.play(rig.link(robot), rig.pose, 0.02)
    monkeypatch.setattr(rig.chain, "receive", lambda content: late + receive(content))
    assert robot._bus.fetch([8], rig.chain._protocol.TORQUE, 1).get(8, b"\1") == b"\1"
