"""Judging an exported controller. Read `verdict.py` first.

It plays the episodes of `episodes.py`, plain and under the conditions of `hard.py`. `motion.py` measures each, and
`checks.py` holds their figures to the marks. `standing.py` tests a robot before any training.
"""
