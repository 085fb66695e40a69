"""The command line: starting a role, and the `trotline` tools."""

import os
import sys

from trotline import own_names

# BLAS would start a thread a core in every rank. It reads these once, as NumPy loads, so they are set here.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[_name] = "1"

# Before any of our other packages is imported: in a stranger's place, it would fail with no word of the cause.
if _stranger := own_names.hiding_ours():
    print(f"error: {own_names.clash(_stranger)}", file=sys.stderr)
    raise SystemExit(2)
