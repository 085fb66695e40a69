"""Tasks, robots, physics engines and the Gymnasium adapters."""
