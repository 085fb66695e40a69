"""The command line: starting a role, and the `trotline` tools."""

import os

# BLAS would start a thread a core in every rank. It reads these once, as NumPy loads, so they are set here.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[_name] = "1"
