"""Motion clips: reading people's files, fitting them to a robot, and mending them. Read `load.py` first."""
