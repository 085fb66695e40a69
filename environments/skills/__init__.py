"""Tasks beyond walking, a file each. They use only the public pieces of `environments.tasks`, so copy one to start.

Read `climbing.py` first.
"""

from environments.skills.climbing import climb, climb_with_scan
from environments.skills.gaits import change_gaits
from environments.skills.getting_up import get_up
from environments.skills.imitating import imitate
from environments.skills.sprinting import sprint

__all__ = ["change_gaits", "climb", "climb_with_scan", "get_up", "imitate", "sprint"]
