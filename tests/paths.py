"""Where the tests find the checkout, and the real robots and logs that may lie beside it."""

from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[1]
EXAMPLE_ROBOTS = REPOSITORY / "examples" / "robots"
DATA = REPOSITORY.parent / "shared" / "data"  # not in the repository: the tests that need it are skipped without it
