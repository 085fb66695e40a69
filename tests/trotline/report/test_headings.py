"""Keys become words with units."""

from trotline.report.headings import fitted, heading


def test_a_curve_has_its_group_and_unit():
    assert heading("evaluation/speed_error") == "Evaluation: speed error, m/s"
    assert heading("fit/error") == "Fit: error, rad"
    assert heading("ppo/my_own_figure") == "PPO: my own figure"


def test_a_fitted_parameter_keeps_its_joints_name():
    assert fitted("friction of FL_hip and its like") == "Friction of FL_hip and its like, N·m"
    assert fitted("delay") == "Delay, s"


def test_a_users_own_name_keeps_its_capitals():
    assert [heading(key) for key in ("pH_level", "RMS_error", "my_term")] == ["pH level", "RMS error", "My term"]
