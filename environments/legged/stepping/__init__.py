"""Robots under way at their task. Read `step.py` first: it is one control step, for every engine.

`shard.py` runs it, and begins episodes. `tracing.py` checks that a task's terms can be compiled with the physics.
"""
