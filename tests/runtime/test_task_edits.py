import os
import shutil

import pytest

from runtime import sources


@pytest.mark.skipif(not os.environ.get("CI"), reason="a user's checkout may have an edited task")
def test_the_released_task_is_no_edit():
    assert sources.task_edits() is None, "the task has changed: put its digest in RELEASED_TASK"


def test_an_edited_reward_term_is_noticed(tmp_path, monkeypatch):
    before = sources.task_edits()
    shutil.copytree(sources._HOME / "environments/tasks", tmp_path / "environments/tasks")
    monkeypatch.setattr(sources, "_HOME", tmp_path)
    assert sources.task_edits() == before
    terms = tmp_path / "environments/tasks/terms.py"
    terms.write_text(terms.read_text().replace("np.ones", "np.zeros"))
    assert sources.task_edits() not in (None, before)
