"""Processes that must outlive whoever starts them."""

import os

import psutil

from pitboard.support import background
from pitboard.support.home import Home
from tests.rig.driver import wait

REPORT = """
import os, sys, time
with open(sys.argv[1] + ".part", "w") as file:
    print(os.getpid(), sys.argv[2], file=file)
os.rename(sys.argv[1] + ".part", sys.argv[1])
while os.path.exists(sys.argv[1]):
    time.sleep(0.02)
"""


def test_a_spawned_module_is_no_descendant_and_gets_its_arguments_as_text(tmp_path, monkeypatch):
    (tmp_path / "reporting.py").write_text(REPORT)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    home, told = Home.find(), tmp_path / "told"
    home.make()
    background.spawn(home, "reporting", str(told), 'a "b" $HOME; *')
    wait(told.exists)
    pid, argument = told.read_text().rstrip("\n").split(" ", 1)
    ancestors = [each.pid for each in psutil.Process(int(pid)).parents()]
    told.unlink()
    assert os.getpid() not in ancestors
    assert argument == 'a "b" $HOME; *'
