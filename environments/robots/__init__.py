"""Robots: `model` is the engine-neutral description, and `load` reads one from a URDF or a robot file."""
