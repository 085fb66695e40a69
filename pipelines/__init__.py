"""Ready pipelines. Each is short enough to copy, edit and run with `--pipeline FILE.py`."""
