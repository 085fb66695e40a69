"""Run a pipeline: `mpiexec -n 4 python start_training.py exp`, or without mpiexec in one process. See --help."""

from trotline.train import main

if __name__ == "__main__":
    main()
