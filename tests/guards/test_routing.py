import pytest

from pitboard.control import processes
from pitboard.control.guards.work_kinds import kind_of
from pitboard.support.config import Routing
from pitboard.support.home import Home

ON = "[guards.routing]\nenabled = true\n"
SONNET = {"model": "sonnet", "effort": "medium"}


@pytest.mark.parametrize(
    ("task", "kind"),
    [
        ("Design the storage layer", "architecture"),
        ("Decide between SQLite and Postgres", "architecture"),
        ("Write a migration plan", "planning"),
        ("Find out why the upload stalls", "debugging"),
        ("Fix the deadlock in pool.py", "debugging"),
        ("Fix the failing tests in test_api.py", "test_repair"),
        ("Implement the design in plan.md", "implementation"),
        ("Do not edit anything. List the callers of parse()", "inspection"),
        ("Good morning", ""),
        ("", ""),
    ],
)
def test_kinds(task, kind):
    assert kind_of(Routing(), task) == kind


def test_the_table_is_the_users(session, configure):
    configure(
        ON + '[guards.routing.kinds.inspection]\nmodel = "haiku"\n'
        '[guards.routing.kinds.security]\nmodel = "opus"\neffort = "xhigh"\nwords = ["threat model"]\n'
        '[guards.routing.kinds.implementation]\nmodel = ""\neffort = ""\n'
    )
    agent = session()
    assert agent.launch("Find the callers") == {"model": "haiku", "effort": "medium"}
    assert agent.launch("Review the threat model", parent="claude-sonnet-5-6") == {"model": "opus", "effort": "xhigh"}
    assert agent.launch("Implement it") == {}


def test_off_changes_nothing(session, configure):
    configure("[guards.routing]\nenabled = false")
    assert session().launch("Find the callers") == {}


def test_what_the_user_named_wins(session, configure):
    configure(ON)
    assert session().launch("Find it") == session(CLAUDE_CODE_SUBAGENT_MODEL="inherit").launch("Find it") == SONNET
    assert (
        session().launch("Find it", model="opus") == session(CLAUDE_CODE_SUBAGENT_MODEL="opus").launch("Find it") == {}
    )
    assert session().launch("Find it", effort="low") == {"model": "sonnet"}
    assert session(CLAUDE_CODE_EFFORT_LEVEL="low").launch("Find it") == {"model": "sonnet"}


@pytest.mark.parametrize("agent_type", ["fork", "some-plugin:scout", "claude-code-guide"])
def test_a_type_whose_model_is_not_ours_to_choose(session, configure, agent_type):
    configure(ON)
    assert session().launch("Find it", subagent_type=agent_type) == {}


def test_the_nearest_definition_counts(session, configure, claude, tmp_path):
    def define(folder, lines):
        (folder / "agents" / "team").mkdir(parents=True, exist_ok=True)
        (folder / "agents" / "team" / "any.md").write_text(f"---\nname: Explore\ndescription: x\n{lines}\n---\n")

    configure(ON)
    agent = session("project/src")
    define(claude, "model: haiku")
    assert agent.launch(subagent_type="Explore") == {}
    define(tmp_path / "project" / ".claude", "model: inherit")
    assert agent.launch(subagent_type="Explore") == SONNET


def test_a_picked_model_is_named_through_clear_until_default_is_picked(session):
    def switch(requested, source="picker"):
        agent.hook("PostModelSwitch", source=source, requested_model=requested, to_model=f"claude-{requested}-5-6")
        agent.hook("SessionStart", source="clear")
        return processes.load(Home.find(), agent.process.pid).model_named

    agent = session()
    agent.hook("SessionStart", source="startup")
    assert [switch("sonnet", "auto"), switch("opus"), switch(None)] == [False, True, False]


def test_a_bad_config_changes_nothing_and_is_logged(session, configure, faults):
    configure(ON + '[guards.routing.kinds.inspection]\nmodel = "gpt"')
    assert session().launch("Find it") == {}
    assert "guards.routing.kinds.inspection.model is 'gpt'" in faults()
