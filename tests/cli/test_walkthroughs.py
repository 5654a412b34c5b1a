"""Runs each command of the manual's walk-throughs, from a folder that looks like the checkout."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT, THUNKRT


@pytest.mark.parametrize("page", ["tour.md", "troubleshooting.md"])
def test_commands_work(page):
    Path("examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)
    commands = "".join(blocks).replace("\\\n", "").splitlines()
    assert commands
    environment = {**os.environ, "PATH": f"{THUNKRT.parent}:{os.environ['PATH']}"}
    for command in commands:
        status = re.search(r"# exit status (\d)", command)
        brief = command.replace("thunkrt bench ", "thunkrt bench --seconds 0.02 ")
        done = subprocess.run(brief, shell=True, env=environment, capture_output=True, text=True, timeout=120)
        assert done.returncode == (int(status[1]) if status else 0), f"{command}\n{done.stdout}{done.stderr}"
