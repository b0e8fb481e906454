import json

import pytest

from pitboard.cli.main import main
from tests.audit.projects import Project


@pytest.fixture
def project(tmp_path, claude):
    return Project(tmp_path.resolve() / "shop", claude.resolve())


@pytest.fixture
def audit(project, capsys):
    """The project's audit as JSON. The exit status must agree with it."""

    def run(*arguments, directory=None):
        status = main(["audit", str(directory or project.path), "--json", *map(str, arguments)])
        report = json.loads(capsys.readouterr().out)
        assert status == (1 if report["findings"] else 0)
        return report

    return run


@pytest.fixture
def found(audit):
    """Each finding's rule, file name and line."""
    return lambda *arguments: sorted(
        (each["rule"], each["path"].rpartition("/")[2], each["line"]) for each in audit(*arguments)["findings"]
    )


@pytest.fixture
def agent_type(audit):
    return lambda name, *arguments: next(each for each in audit(*arguments)["agents"] if each["name"] == name)
