"""The page of `play --web` and `replay --web`, on viser. Read `play.py` first, and then `page.py`."""
