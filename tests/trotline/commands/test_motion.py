"""`trotline motion`."""

import numpy as np
from PIL import Image, ImageSequence

from tests.environments.motions.made import as_csv, rows
from trotline.cli import main


def test_it_says_what_it_found_and_mended_and_films_the_clip(tmp_path, capsys):
    (table := rows(w_first=True))[:, 2] -= 0.02
    path, video = as_csv(tmp_path, table), tmp_path / "clip.gif"
    assert main(["motion", str(path), "--robot=a1", "--fps=50", "--end=0.4", f"--video={video}", "--size=96x64"]) == 0
    said = capsys.readouterr().out
    assert "0.4 s at 50 frames a second, with quaternions with w first" in said and "cm under the floor" in said
    with Image.open(video) as film:
        frames = [np.array(each.convert("RGB")) for each in ImageSequence.Iterator(film)]
    assert len(frames) > 20 and (frames[0] != frames[10]).any()


def test_a_clip_with_no_rate_is_bad_input(tmp_path, capsys):
    assert main(["motion", str(as_csv(tmp_path)), "--robot=a1"]) == 2 and "Set fps" in capsys.readouterr().err
