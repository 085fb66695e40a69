"""Proximal policy optimisation. Read `algorithm.py` first: it has the update and its losses."""
