from pitboard import background
from pitboard.home import Home


def test_a_child_that_starts_elsewhere_gets_the_same_folders(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PITBOARD_HOME", "state")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "one, ~/two")
    variables = background.environment(Home.find())
    assert variables["PITBOARD_HOME"] == f"{tmp_path}/state"
    assert variables["CLAUDE_CONFIG_DIR"] == f"{tmp_path}/one,{tmp_path}/two"
