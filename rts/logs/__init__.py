"""Real robots' logs, read into a `rts.log.Log`, and written from one.

`text`, `arrays` and `bags` turn files into named `columns`. `naming` says what a name means, `selection` picks
one column for each signal, `clocks` and `signals` put them in SI units, `resample` puts them on the physics
clock, and `checks` refuses what would mislead a fit.
"""

from rts.logs.read import read_log
from rts.logs.write import write_log

__all__ = ["read_log", "write_log"]
