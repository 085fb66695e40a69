"""One key's part of a request or of a reply."""

from dataclasses import KW_ONLY, dataclass
from typing import Any


@dataclass(frozen=True)
class Entry:
    """What to do with a key or, in a reply, what came of it.

    Attributes:
        action: `set`, `set_max`, `update`, `add`, `drop`, `get`, `get_l` or `take`.
        value: What to write, or how many items `get_l` and `take` want. In a reply, what was read.
        version: For `get`, the version that the caller already holds. In a reply, the key's version.
        wait: False answers a read at once with what there is, and refuses an `add` to a full list.
        limit: For the `add` that creates a list, the most items that it may hold.
        displace: For the `add` that creates a list, whether a full one loses its oldest item rather than
            making the writer wait.
        dumped: In a reply to `get_l`, the items lost since the previous `get_l`.
    """

    action: str
    value: Any = None
    _: KW_ONLY
    version: int | None = None
    wait: bool = True
    limit: int | None = None
    displace: bool = False
    dumped: int = 0
