"""Every way to save one clip reads as that clip, and a bad file is refused by its cause."""

import json
import pickle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from environments.motions.clip import Poses
from environments.motions.load import load_clip
from environments.physics.shapes.poses import body_frames
from environments.robots.load import load
from models.errors import InputError
from tests.environments.motions.made import (
    BREADTH_FIRST,
    FILE_ORDER,
    FPS,
    a1,
    as_csv,
    as_json,
    in_order,
    performed,
    rows,
)


def assert_is_performed(clip):
    """Whatever its heading, and to within what mending moves it."""
    true, own = performed(), slice(clip.length + 1)
    assert clip.length == len(true) - 1
    assert clip.joint_pos[own] == pytest.approx(true.joint_pos, abs=0.01)
    assert clip.rotation[0].T @ clip.rotation[own] == pytest.approx(true.rotation[0].T @ true.rotation, abs=0.01)
    assert clip.rotation[own, 2] == pytest.approx(true.rotation[:, 2], abs=0.01)
    assert clip.position[own, 2] == pytest.approx(true.position[:, 2], abs=0.005)


@pytest.mark.parametrize(
    ("how", "said"),
    [
        ({}, "w last, z up, joints in the order of the robot's file"),
        ({"w_first": True}, "w first, z up"),
        ({"y_up": True}, "w last, y up"),
        ({"order": BREADTH_FIRST, "w_first": True}, "w first, z up, joints breadth first"),
        ({"order": in_order("FL", "FR", "RL", "RR")}, "legs in the order FL, FR, RL, RR"),
    ],
)
def test_the_conventions_of_a_csv_are_found_from_its_motion(tmp_path, how, said):
    clip, _ = load_clip(as_csv(tmp_path, rows(**how)), "a1", FPS)
    assert_is_performed(clip)
    assert said in clip.notes[0] and not clip.loops


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(",", ";").replace(".", ",").encode("utf-16"),
        lambda text: text.replace(",", "\t").encode(),
        lambda text: text.replace(",", "  ").encode(),
        lambda text: ("# a sway\n\n" + text.replace(",", ", ").replace("\n", ",\n")).encode(),
        lambda text: (",".join(["x", "y", "z", "qx", "qy", "qz", "qw", *FILE_ORDER]) + "\n" + text).encode(),
    ],
)
def test_a_csv_as_people_save_it(tmp_path, save):
    path = as_csv(tmp_path)
    path.write_bytes(save(path.read_text()))
    assert_is_performed(load_clip(path, "a1", FPS)[0])


@pytest.mark.parametrize(("comments", "ending"), [("", "_joint"), ("# ", "_joint"), ("", ""), ("# ", ".pos")])
def test_a_header_says_the_order_whatever_the_motion_suggests(tmp_path, comments, ending):
    order = FILE_ORDER[::-1]
    header = ",".join([*"xyzijkw", *(name.removesuffix("_joint") + ending for name in order)])
    clip, _ = load_clip(as_csv(tmp_path, rows(order=order), header=header, comments=comments), "a1", FPS)
    assert_is_performed(clip)
    assert "joints by name" in clip.notes[0]


def test_foreign_names_count_unless_the_order_is_given_and_numbered_ones_never_do(tmp_path):
    path = as_csv(tmp_path, header=",".join([*"xyzijkw", *"ABCDEFGHIJKL"]))
    with pytest.raises(InputError, match="no joint A, B, C, D and 8 more"):
        load_clip(path, "a1", FPS)
    assert_is_performed(load_clip(path, "a1", FPS, joint_order="file")[0])
    assert_is_performed(load_clip(as_csv(tmp_path, header=",".join(f"q{k}" for k in range(19))), "a1", FPS)[0])


def test_bones_seed_has_names_centimetres_degrees_and_120_frames_a_second(tmp_path):
    true, order = performed(), FILE_ORDER[::-1]
    angles = Rotation.from_matrix(true.rotation).as_euler("ZYX", degrees=True)[:, ::-1]
    table = np.column_stack([range(len(true)), 100 * true.position, angles, np.degrees(rows(order=order)[:, 7:])])
    header = ["Frame", *(f"root_{k}{axis}" for k in ("translate", "rotate") for axis in "XYZ")]
    path = as_csv(tmp_path, table, header=",".join(header + [f"{name}_dof" for name in order]), comments="")
    assert_is_performed(slowed := load_clip(path, "a1", FPS)[0])
    assert "says 120 frames a second, so it plays at 42% of its speed" in slowed.notes[1]
    assert load_clip(path, "a1")[0].seconds == pytest.approx(100 / 120, abs=0.02)


@pytest.mark.parametrize("maker", ["mjlab", "beyondmimic", "holosoma", "holosoma's retargeting"])
def test_npz_files(tmp_path, maker):
    table = rows(w_first=True, order=FILE_ORDER if maker in ("mjlab", "holosoma's retargeting") else BREADTH_FIRST)
    bodies = {"body_pos_w": table[:, None, :3], "body_quat_w": table[:, None, 3:7]}
    arrays = {
        "holosoma": {"joint_pos": table, "joint_names": BREADTH_FIRST, "body_pos_w": 0 * bodies["body_pos_w"]},
        "holosoma's retargeting": {"qpos": table},
    }.get(maker, {"joint_pos": table[:, 7:], **bodies})
    np.savez(path := tmp_path / "clip.npz", fps=[FPS], unread=np.array([print], object), **arrays)
    assert_is_performed(load_clip(path, "a1")[0])


def test_motion_imitations_json_loops_and_a_part_of_it_does_not(tmp_path):
    clip, _ = load_clip(as_json(tmp_path), "a1")
    assert_is_performed(clip)
    assert clip.position[0, :2] == pytest.approx(performed().position[0, :2], abs=1e-4)
    assert clip.loops and len(clip) == 101 and clip.following[[0, 98, 99]].tolist() == [1, 99, 0]
    part, _ = load_clip(as_json(tmp_path), "a1", start=0.5, end=1.5)
    assert not part.loops and part.seconds == pytest.approx(1.0)
    assert part.joint_pos[0] == pytest.approx(performed().joint_pos[25])
    assert not load_clip(as_json(tmp_path, "Clamp"), "a1")[0].loops


def test_a_clip_is_resampled_to_the_control_rate(tmp_path):
    assert_is_performed(load_clip(as_csv(tmp_path, rows()[::2]), "a1", FPS / 2)[0])


def test_every_joint_of_a_humanoids_clip_is_driven_but_for_those_that_its_robot_file_holds(tmp_path, example_robot):
    whole = load(example_robot("humanoid"), ["*"]).robot
    arm = whole.limbs[-1].joints[-1]
    angles = np.tile(whole.default_pose, (30, 1))
    angles[:, arm] += np.linspace(0, 0.3, 30) * np.sign(sum(whole.joints[arm].usable_range) or 1)
    table = np.column_stack([np.tile([0, 0, whole.height, 0, 0, 0, 1], (30, 1)), angles])
    path = as_csv(tmp_path, table, header=",".join([*"xyzijkw", *whole.joint_names]), comments="")
    clip, robot = load_clip(path, example_robot("humanoid"), FPS)
    assert robot.is_driven.all() and clip.joint_pos[:30] == pytest.approx(angles)
    clip, robot = load_clip(path, example_robot("humanoid", f"hold = ['{whole.joint_names[arm]}']"), FPS)
    assert not robot.is_driven[arm] and np.ptp(clip.joint_pos[:, arm]) == 0


def test_a_root_link_that_is_drawn_with_y_up_is_turned_as_the_robot_is(tmp_path):
    import pybullet_data

    source = f"{pybullet_data.getDataPath()}/laikago/laikago_toes_limits.urdf"
    robot = load(source).robot
    angles = robot.default_pose[[3, 4, 5, 0, 1, 2, 9, 10, 11, 6, 7, 8]]
    path = as_csv(tmp_path, np.tile([0, 0, robot.height, 0.5, 0.5, 0.5, 0.5, *angles], (30, 1)))
    clip, _ = load_clip(path, source, FPS)
    assert clip.rotation[0] == pytest.approx(np.eye(3), abs=1e-9)
    assert body_frames(robot, clip.joint_pos[:1], clip.rotation[:1])[0][0, 1, 0] > 0.1  # the front hip is ahead


def test_an_ambiguous_clip_names_the_setting_that_settles_it(tmp_path):
    """With the trunk still, a lifted foot may be the left one or the right."""
    robot = a1()
    angles = robot.default_pose + np.outer(
        np.sin(np.linspace(0, np.pi, 50)), 2 * robot.gait.swing * (np.arange(12) < 3)
    )
    path = as_csv(tmp_path, rows(Poses(np.tile([0, 0, robot.height], (50, 1)), np.tile(np.eye(3), (50, 1, 1)), angles)))
    with pytest.raises(InputError, match="Set joint_order=file or joint_order=left_first"):
        load_clip(path, "a1", FPS)
    assert load_clip(path, "a1", FPS, joint_order="file")[0].joint_pos[:50] == pytest.approx(angles)


def changed(row, column, value):
    (table := rows())[row, column] = value
    return table


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: rows()[:, :-1], "has 11 joint angles .* has 12 joints. Either columns are missing"),
        (lambda: np.roll(rows(), 1, axis=1), "quaternion of frame 1 has length"),
        (lambda: rows()[:, :5], "only 5 columns"),
        (lambda: changed(7, 9, np.nan), "nan in frame 8, column 10"),
        (lambda: changed(0, 0, np.inf), "inf in frame 1, column 1"),
        (lambda: changed(slice(60, None), 0, 3.0), "moves 3.0. m in one frame, at 1.18 s"),
        (lambda: rows()[:1], "two or more rows"),
        (lambda: rows()[:5], "A clip may last from 0.2 to 300 s"),
        (lambda: rows() * np.repeat([100, 1], [3, 16]), "does not fit .* in metres"),
        (lambda: rows() * np.repeat([1, 57.3], [7, 12]), "does not fit .* past their limits"),
        (lambda: rows() * np.repeat([1, -1], [7, 12]), "does not fit .* for this robot"),
    ],
)
def test_a_bad_table_is_refused_by_cause(tmp_path, make, cause):
    with pytest.raises(InputError, match=cause):
        load_clip(as_csv(tmp_path, make()), "a1", FPS)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("clip.csv", b"1,2,3\n4,five,6", "line 2 has 'five' in place of a number"),
        ("clip.csv", b"1,2,3\n#VALUE!,5,6", "line 2 has '#VALUE!' in place of a number"),
        ("clip.json", b"[1, 2]", "no `Frames`"),
        ("clip.csv", b"1,2,3\n4,5", "line 2 has 2 columns"),
        ("clip.csv", b"# only this", "no table of numbers"),
        ("clip.csv", b"", "is empty"),
        ("clip.csv", b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("clip.csv", b"Frame,root_translateX\n0,1\n1,1", "lacks the columns root_translateY"),
        ("clip.txt", b'{"Frames": [[1], ', "not valid JSON"),
        ("clip.txt", b'{"frames": []}', "no `Frames`"),
        ("clip.txt", b'{"Frames": [[1, 2], [3]]}', "all of one length"),
        ("clip.txt", json.dumps({"Frames": [[0] * 19] * 2, "FrameDuration": 0}).encode(), "`FrameDuration` must be"),
        ("clip.npz", b"PK nothing", "cannot read"),
        ("clip.pkl", pickle.dumps({}), "is a pickle"),
        ("clip.bvh", b"HIERARCHY", "Retarget it first"),
    ],
)
def test_a_bad_file_is_refused_by_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_clip(tmp_path / name, "a1", FPS)


def test_a_clip_that_leaves_the_floor_for_good_is_refused_with_the_time(tmp_path):
    path = as_csv(tmp_path, changed(slice(35, None), 2, 0.45))
    with pytest.raises(InputError, match=r"off the floor for 1.3 s from 0.68 s"):
        load_clip(path, "a1", FPS, quaternion="xyzw", joint_order="file")
    assert load_clip(path, "a1", FPS, end=0.6, quaternion="xyzw", joint_order="file")[0].length == 30


def test_no_rate_foreign_names_and_pickled_arrays_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"does not say its frame rate. Set fps"):
        load_clip(as_csv(tmp_path), "a1")
    with pytest.raises(InputError, match=r"for another robot: .* has no joint tail"):
        load_clip(as_csv(tmp_path, header=",".join([*"xyzijkw", *FILE_ORDER[1:], "tail"]), comments=""), "a1", FPS)
    np.savez(tmp_path / "clip.npz", qpos=rows().astype(object), fps=FPS)
    with pytest.raises(InputError, match="Object arrays cannot be loaded"):
        load_clip(tmp_path / "clip.npz", "a1")
