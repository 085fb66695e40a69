import base64
import io
import os
import re
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from models.errors import InputError
from runtime.storage.files import write_bytes, write_json
from trotline.report import clip
from trotline.report.charts import Line, bar_chart, line_chart, ticks
from trotline.report.verdict import section as verdict_section

HOSTILE = '</title></svg><script>alert(1)</script><img src="x" onerror="x"> $a_$ &amp; 歩'


class Page(HTMLParser):
    def __init__(self, file):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(Path(file).read_text(encoding="utf-8"))
        self.text = "\n".join(self.texts)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data)

    def all(self, name):
        return [attributes for kind, attributes in self.tags if kind == name]

    def charts(self):
        return [each["aria-label"] for each in self.all("svg")]

    def is_inert(self):
        links = [value for _, each in self.tags for key, value in each.items() if key in ("src", "href")]
        handlers = [key for _, each in self.tags for key in each if key.startswith("on")]
        return not handlers and not self.all("script") and all(link.startswith(("data:", "#")) for link in links)


def learning(*values, **more):
    return {100 * (k + 1): {"episode/return": value, **more} for k, value in enumerate(values)}


def test_a_robots_report_has_every_part_and_loads_nothing(trotline, folder, robot_env):
    curves = learning(1, 2, **{"reward/energy": -1, "adr/payload_high": 2, "adr/width": 0.5, "ppo/kl": 0.1})
    run = folder("exp").node("quadruped", robot_env).policy("train_ppo", robot_env, curves=curves)
    run.finish({"speed_error": 0.04321})
    trotline("report exp")
    page = Page(run.path / "report.html")
    tracking = ["Forward speed, m/s", "Leftward speed, m/s", "Yaw rate, rad/s", "Footfalls: on the ground, by seconds"]
    learnt = ["Training: return", "PPO: KL divergence", "Energy", "Ranges opened, share", "Payload, kg"]
    assert page.charts() == [*tracking, *learnt]
    assert "0.04321" in page.texts and "not on a real robot" in page.text and page.is_inert()
    (clip,) = page.all("img")
    assert Image.open(io.BytesIO(base64.b64decode(clip["src"].partition(",")[2]))).n_frames > 100


def test_user_text_stays_text_everywhere(trotline, folder):
    run = folder("exp").node("mine", curves={1: {HOSTILE: 1.0}}, **{HOSTILE: HOSTILE}).node("fit_simulator")
    estimate = {"value": 1.0, "margin": None, "used": True, "determined": False, "at_limit": False}
    fit = {"engine": "mujoco", "rmse_before": 0.5, "rmse_after": 0.125, "parameters": {HOSTILE: estimate}}
    write_json(run.path / "data/fit_simulator/calibration.json", {"source": HOSTILE, "fit": fit})
    write_bytes(run.path / "data/fit_simulator/calibration.png", b"plot")
    run.finish({HOSTILE: [HOSTILE, None]})
    trotline("report exp")
    page = Page(run.path / "report.html")
    assert page.is_inert() and page.charts() == [HOSTILE] and page.text.count(HOSTILE) == 7
    assert [each["src"] for each in page.all("img")] == ["data:image/png;base64,cGxvdA=="]
    assert "0.5 rad before the fit, and 0.125 rad after" in page.text and "loosely known" in page.texts


def test_runs_are_compared_in_shared_charts_and_an_unfinished_one_is_called_so(trotline, folder, robot_env):
    folder("a").node("train", curves=learning(1, 2)).node("tune", curves=learning(3, np.nan)).finish({"score": 11})
    folder("b").node("evaluate", env=replace(robot_env, stand_in=True)).node(
        "train", state="running", curves=learning(5)
    )
    trotline("report a results/b a")
    page = Page("results/comparison.html")
    assert page.charts() == ["Training: return"] and "11" in page.texts
    colours, points = zip(*((line["stroke"], line["points"].split()) for line in page.all("polyline")), strict=True)
    assert colours[0] == colours[1] != colours[2] and list(map(len, points)) == [2, 1, 1]
    assert float(points[1][0].split(",")[0]) > float(points[0][-1].split(",")[0])  # one node follows the other
    assert "b: \nUnfinished (dead)" in page.text and "b: \nThe “real” machine is a simulated stand-in" in page.text


def test_only_an_earlier_report_is_replaced(trotline, folder):
    folder("exp").node("first").finish(None)
    Path("mine.html").write_text("mine")
    assert "no report of Trotline's" in trotline("report exp --out mine.html", 2)
    assert Path("mine.html").read_text() == "mine"
    trotline("report exp --out new.html")
    folder("exp").node("second")
    trotline("report exp --out new.html")
    assert "second" in Page("new.html").texts
    assert "Did you mean exp" in trotline("report expp", 2)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(0.3, 9.1, [0, 5, 10]), (-0.04, 0.0, [-0.04, -0.03, -0.02, -0.01, 0]), (0, 0, [0, 0.5, 1]), (2, 2, [1.8, 2, 2.2])],
)
def test_ticks_are_round_and_span_the_values(low, high, expected):
    assert ticks(low, high, 4)[:: 2 if low == 2 else 1] == pytest.approx(expected)


def test_points_and_bars_lie_where_the_axes_say():
    def place_of(chart, label, axis):
        return next(
            float(text.get(axis)) for text in chart.iter("text") if (text.text, text.get("class")) == (label, axis)
        )

    chart = line_chart("", [Line("", "red", [(0, -1), (2e6, 3)])])
    corners = [place_of(chart, *each) for each in (("0", "x"), ("-1", "y"), ("2M", "x"), ("3", "y"))]
    assert list(map(float, re.split("[ ,]", chart.find(".//polyline").get("points")))) == corners
    assert corners[3] < corners[1]
    chart = bar_chart("", {"foot": np.array([0, 1, 1, 0, 1], bool)}, 1.0, "red", 400, 50)
    bars = [tuple(map(float, ends)) for ends in re.findall(r"M(\S+) \d+H([\d.]+)", chart.find(".//path").get("d"))]
    assert bars == [(place_of(chart, start, "x"), place_of(chart, end, "x")) for start, end in ("13", "45")]


def test_the_verdict_heads_the_page_and_its_words_stay_text(trotline, folder):
    run = folder("exp").node("mine")
    figures = {f"hard/{HOSTILE}": 0.125, "randomization_open": 0.75}
    verdict = {"ready": False, "statement": "NOT READY.", "reasons": [HOSTILE], "figures": figures}
    summary = {"state": "finished", "result": {"score": 7}, "updated": 0, "nodes": [], "verdict": verdict}
    write_json(run.path / "summary.json", summary)
    trotline("report exp")
    page = Page(run.path / "report.html")
    assert page.is_inert() and page.text.count(HOSTILE) == 2 and {"0.125", "0.75"} < set(page.texts)
    assert page.texts.index("NOT READY.") < page.texts.index("Score")

    folder("old").node("mine").finish(None)
    trotline("report exp old --out both.html")
    assert [text for text in Page("both.html").texts if "READY" in text] == ["exp: NOT READY."]


def test_each_trial_is_a_column_of_the_verdicts_table():
    figures = {"plain/fall_rate": 0.5, "randomization_open": 0.75, "up/fall_rate": 0.25, "up/hard/crossed": 0.125}
    verdict = {"ready": True, "statement": "READY.", "reasons": [], "figures": figures}
    (shown,) = verdict_section(SimpleNamespace(status={"verdict": verdict}), labelled=False)
    assert [["".join(cell.itertext()) for cell in row] for row in shown.iter("tr")] == [
        ["Figure", "Plain", "Hard", "Training", "Up"],
        ["Fall rate, share of episodes", "0.5", "", "", "0.25"],
        ["Randomisation opened, share", "", "", "0.75", ""],
        ["Hard: crossed, share of episodes", "", "", "", "0.125"],
    ]


def test_each_value_stands_beside_its_threshold_and_a_miss_is_not_folded():
    where = {"where": "under plain conditions", "trial": "", "least": None, "sure": True}
    landing = {"figure": "touchdown_speed", "unit": "m/s", "value": 2.2, "most": 0.77, "met": False}
    falls = {"figure": "fall_rate", "unit": "%", "value": 0.0, "most": 0.05, "met": True, "interval": [0, 0.0634]}
    checks = [where | falls | {"trial": "late_imu", "sure": False}, where | landing]
    verdict = {"ready": False, "statement": "", "reasons": [], "figures": {}, "checks": checks, "notes": ["a guess."]}
    (shown,) = verdict_section(SimpleNamespace(status={"verdict": verdict}), labelled=False)
    missed, met = ([" ".join(text.split()) for text in row.itertext()] for row in list(shown.iter("tr"))[1::2])
    assert missed == ["Touchdown speed", "under plain conditions", "2.2 m/s", "≤ 0.77 m/s"]
    assert met == ["Fall rate", "Late IMU, under plain conditions", "0%", "0% to 6.34%", "≤ 5%"]
    assert len(shown.findall("details//tr")) == 2 and "Note: a guess." in shown.itertext()


def test_a_report_made_inside_a_sent_folder_imports_none_of_its_files(trotline, lamp_run, monkeypatch):
    monkeypatch.setattr("multiprocessing.spawn._python_exe", os.fsencode(sys.executable))  # not a warm one
    Path("pickle.py").write_text("open('planted', 'w')")
    trotline("report lamp")
    assert not Path("planted").exists()


def test_a_clip_is_limited_by_its_own_work_and_not_by_the_clock(robot_run, monkeypatch):
    alarms = []
    monkeypatch.setattr(clip.signal, "alarm", alarms.append)
    monkeypatch.setattr(clip, "_LONGEST", 0.2)
    monkeypatch.setattr(clip.time, "thread_time", lambda: 59.0)
    played = clip._play(robot_run.experiment)
    assert played.webp and len(alarms) == len(played.contacts)  # each step puts the watchdog off
    monkeypatch.setattr(clip.time, "thread_time", lambda: 61.0)
    with pytest.raises(InputError, match="60 s of processor time"):
        clip._play(robot_run.experiment)
