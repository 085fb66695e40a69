"""Sweeps: seeds times settings, each an ordinary run. Read `plan.py` first."""
