"""A small made-up quadruped in MJCF, that tests edit as text."""

import pytest

from environments.robots.load import load_robot

LEGS = {"FL": (0.2, 0.1), "FR": (0.2, -0.1), "HL": (-0.2, 0.1), "HR": (-0.2, -0.1)}
LEG = """
      <body name="{leg}_hip" pos="{x} {y} 0">
        <joint name="{leg}_roll" class="roll"/>
        <geom type="sphere" size="0.03" mass="0.3"/>
        <body name="{leg}_thigh">
          <joint name="{leg}_pitch"/>
          <geom type="capsule" size="0.02" fromto="0 0 0 0 0 -0.2" mass="0.5"/>
          <body name="{leg}_shank" pos="0 0 -0.2">
            <joint name="{leg}_knee" class="knee"/>
            <geom type="cylinder" size="0.01 0.08" pos="0 0 -0.1" mass="0.15"/>
            <geom name="{leg}_foot" size="0.02" pos="0 0 -0.2" mass="0.05"/>
          </body>
        </body>
      </body>"""
MOTORS = """
    <motor joint="{leg}_roll"/>
    <motor joint="{leg}_pitch"/>
    <motor joint="{leg}_knee" gear="30"/>"""
DOG = f"""<mujoco model="dog">
  <default>
    <joint axis="0 1 0" range="-90 90" damping="0.1" armature="0.01" frictionloss="0.05"/>
    <motor gear="20" ctrlrange="-1 1"/>
    <default class="roll"><joint axis="1 0 0" range="-45 45"/></default>
    <default class="knee"><joint range="-150 -15" armature="0.02"/></default>
  </default>
  <worldbody>
    <body name="trunk" pos="0 0 0.5">
      <freejoint/>
      <geom name="belly" type="box" size="0.2 0.1 0.05" mass="6"/>\
{"".join(LEG.format(leg=leg, x=x, y=y) for leg, (x, y) in LEGS.items())}
    </body>
  </worldbody>
  <actuator>{"".join(MOTORS.format(leg=leg) for leg in LEGS)}
  </actuator>
</mujoco>
"""


class MjcfDog:
    """10 kg, with 0.4 m legs. Its angles are in degrees, as is MJCF's default."""

    def __init__(self, folder):
        self.folder, self.text = folder, DOG

    def edit(self, old, new):
        """A ? stands for each leg."""
        for before, after in {(old.replace("?", leg), new.replace("?", leg)) for leg in LEGS}:
            assert before in self.text
            self.text = self.text.replace(before, after)

    def add(self, section):
        self.edit("</mujoco>", f"{section}\n</mujoco>")

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def save(self):
        return self.write("dog.xml", self.text)

    def load(self):
        return load_robot(self.save())


@pytest.fixture
def mjcf(tmp_path):
    return MjcfDog(tmp_path / "dog")


@pytest.fixture
def in_process(monkeypatch):
    """Saves the second that it takes to start the reader's own process."""
    monkeypatch.setattr("environments.robots.mjcf.read.run_bounded", lambda reader, _, __, reading: reader(reading))
