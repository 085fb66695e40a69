"""Reading an MJCF file with MuJoCo's own parser and compiler. Read `read.py` first."""
