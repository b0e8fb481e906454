"""Faults that were reported against similar tools, each with its neighbours: prices, relays and what is one session."""

import json
import shutil

import pytest

from pitboard.parsers.compressed import zstd
from tests.logs import encode, use
from tests.rollouts import Rollout

NOTHING = {"input": 0, "output": 0, "read": 0, "write": 0}
TERRA = "gpt-5.6-terra"


def count(log, **last):
    """A `token_count` with exactly these figures."""
    log.total += last.get("input_tokens", 0) + last.get("output_tokens", 0) or last["total_tokens"]
    info = {"total_token_usage": {"total_tokens": log.total}, "last_token_usage": last}
    log.add("event_msg", type="token_count", info=info)


def tier(log, name):
    log.add("event_msg", type="thread_settings_applied", thread_settings={"model": log.model, "service_tier": name})


def compress(path):
    packed = path.with_name(path.name + ".zst")
    packed.write_bytes(zstd.compress(path.read_bytes()))
    path.unlink()
    return packed


def without_turn_ids(log):
    log.add("turn_context", model=log.model)
    return log


@pytest.fixture
def calls_by_session(rows):
    return lambda: {key: row["model_calls"] for key, row in rows("session").items()}


@pytest.fixture
def titles(agents):
    return lambda: [agent["title"] for agent in agents("--all")]


def test_codex_input_holds_cache_writes(rollout, totals):
    (log := rollout(model=TERRA)).prompt("go")
    count(log, input_tokens=100_000, cached_input_tokens=20_000, cache_write_input_tokens=70_000, output_tokens=1000)
    assert totals().items() >= {"input": 10_000, "cache_write": 70_000, "cost_usd": 0.211}.items()


@pytest.mark.parametrize(
    ("model", "name", "factor"),
    [(TERRA, "priority", 2), (TERRA, "fast", 2), ("gpt-5.5", "priority", 2.5), (TERRA, "flex", 0.5)],
)
@pytest.mark.parametrize("off", ["default", None])
def test_a_service_tier_changes_the_price_while_it_is_on(rollout, totals, model, name, factor, off):
    (log := rollout(model=model)).prompt("go")
    log.call()
    plain = totals()["cost_usd"]
    tier(log, name)
    totals()
    log.prompt("a later turn, in a later read")
    log.call()
    tier(log, off)
    log.call()
    assert totals()["cost_usd"] == pytest.approx(plain * (2 + factor))


@pytest.mark.parametrize(
    ("model", "dollars"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.33),
        ("eu.anthropic.claude-opus-4-6-v1", 0.55),
        ("bedrock/apac.anthropic.claude-sonnet-4-6", 0.33),
        ("arn:aws:bedrock:us-east-1:123456789012:inference-profile/us.anthropic.claude-opus-4-8", 0.55),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.3),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", 0.3),
        ("us.anthropic.claude-3-5-haiku-20241022-v1:0", 0.08),
        ("claude-sonnet-4-5@20250929", 0.3),
        ("publishers/anthropic/models/claude-sonnet-4-6@default", 0.3),
        ("openrouter/anthropic/claude-sonnet-4.5:thinking", 0.3),
        ("anthropic/claude-opus-5-fast", 1),
        ("databricks-claude-sonnet-4-5", 0.3),
        ("azure/gpt-5.4", 0.25),
        ("openai.gpt-5.5", 0.5),
    ],
)
def test_a_cloud_or_a_gateway_names_a_known_model(transcript, totals, model, dollars):
    transcript().call(model=model, **NOTHING | {"input": 100_000})
    assert (totals()["cost_usd"], totals()["estimated_calls"]) == (pytest.approx(dollars), 0)


def test_a_price_given_for_a_regional_id_gets_no_surcharge_on_top(transcript, totals, configure):
    configure('[prices."us.anthropic.claude-sonnet-4-6"]\ninput = 4\n')
    transcript().call(model="us.anthropic.claude-sonnet-4-6", **NOTHING | {"input": 100_000})
    assert totals()["cost_usd"] == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("details", "failed", "dollars"),
    [
        ({"searchCount": 3}, False, 0.03),
        ({"searchCount": 0}, False, 0),
        ({"results": ["Looking.", {"tool_use_id": "a"}, {"tool_use_id": "b"}]}, False, 0.02),
        (None, False, 0.01),
        ("Error: refused", True, 0),
    ],
)
def test_a_web_search_has_a_fee_once(transcript, totals, pitboard, details, failed, dollars):
    log, search = transcript(), use("WebSearch", query="vat")
    records = [log.call(search, **NOTHING)]
    totals()
    records.append(log.result(search, failed=failed, toolUseResult=details))
    fork = transcript()
    for record in records:
        fork.write(record | {"sessionId": fork.session})
    assert (totals()["cost_usd"] or 0, totals()["model_calls"]) == (pytest.approx(dollars), 1)
    assert pitboard("why", "--since", "all", "--json")["totals"]["cost_usd"] == totals()["cost_usd"]


def test_a_search_of_files_has_no_fee(transcript, totals):
    log, agent = transcript(), use("Agent")
    log.call(agent, **NOTHING)
    log.result(agent, toolUseResult={"searchCount": 4, "toolStats": {"searchCount": 4}})
    assert not totals()["cost_usd"]


def test_searches_within_a_call_count_once_for_all_its_lines(transcript, totals):
    log = transcript()
    for _ in range(2):
        log.call(id="m", usage={"server_tool_use": {"web_search_requests": 2}}, **NOTHING)
    assert totals()["cost_usd"] == pytest.approx(0.02)


def test_searches_in_running_totals_count_once(totals, tmp_path):
    def result(turn, searches):
        used = {"claude-opus-4-8": {"outputTokens": turn * 1000, "webSearchRequests": searches}}
        return encode({"type": "result", "session_id": "s", "uuid": f"r{turn}", "modelUsage": used})

    init = {"type": "system", "subtype": "init", "session_id": "s", "claude_code_version": "2.1.358"}
    (capture := tmp_path / "run.jsonl").write_bytes(encode(init) + result(1, 2) + result(2, 3))
    assert totals("--from", capture)["cost_usd"] == pytest.approx(0.05 + 0.03)


def test_codex_pays_for_a_search_and_not_for_opening_a_page(rollout, totals):
    (log := rollout()).prompt("go")
    for action in ("search", "open_page"):
        log.add("response_item", type="web_search_call", action={"type": action})
    log.call(input=1000, cached=0, output=0)
    assert totals()["cost_usd"] == pytest.approx(0.015)


@pytest.mark.parametrize("read_before", [False, True])
def test_a_log_that_grows_and_is_then_compressed(rollout, totals, tmp_path, read_before):
    (log := rollout()).prompt("go")
    log.run("ls")
    if read_before:
        totals()
    log.call()
    plain = log.path.read_bytes()
    packed = compress(log.path)
    assert totals().items() >= {"model_calls": 2, "tool_calls": 1}.items()
    assert totals("--from", packed) == totals()
    packed.unlink()  # resuming unpacks it
    log.path.write_bytes(plain)
    log.call()
    assert totals()["model_calls"] == 3


def test_damaged_compressed_data_is_named(rollout, pitboard):
    (log := rollout()).call()
    packed = compress(log.path)
    packed.write_bytes(packed.read_bytes()[:-20])
    assert "damaged or cut short" in pitboard("report")


def converse(log, relay_id="relay", turns=2):
    records = []
    for turn in range(1, turns + 1):
        tool, size = use("Read"), {"id": relay_id, "read": 0, "write": 0}
        records += [
            log.prompt("go on"),
            log.call("first block", input=turn * 1000, output=1, stop=None, **size),
            log.call(tool, input=turn * 1000, output=100, **size),
            log.result(tool),
        ]
    return records


@pytest.mark.parametrize("relay_id", ["relay", "msg_01AAAAAAAAAAAAAAAAAAAAAA"])
def test_a_relay_that_gives_every_response_one_id(transcript, totals, relay_id):
    first, fork = transcript(at=1_790_000_000), transcript()
    copied = converse(first, relay_id)[:4]
    converse(transcript(at=1_790_000_000), relay_id)
    for record in copied:
        fork.write(record | {"sessionId": fork.session})
    assert totals().items() >= {"model_calls": 4, "input": 6000, "output": 400, "tool_calls": 4}.items()


def test_a_relay_that_shows_only_later_corrects_logs_that_were_read_before(transcript, totals):
    for _ in range(2):
        converse(transcript(), turns=1)
    totals()
    converse(transcript())
    assert totals().items() >= {"model_calls": 4, "input": 5000, "tool_calls": 4}.items()


def test_a_relay_shows_in_two_logs_of_one_call_each(transcript, totals):
    for size in (1000, 2000):
        transcript(at=1_790_000_000 + size).call(id="relay", input=size)
    assert totals().items() >= {"model_calls": 2, "input": 3000}.items()


def test_a_relay_read_line_by_line_whose_first_block_has_no_usage(transcript, totals):
    log = transcript()
    for size in (1000, 2000, 3000):
        tool = use("Read")
        log.call("…", id="relay", stop=None, **NOTHING)
        totals()
        log.call(tool, id="relay", **NOTHING | {"input": size})
        totals()
        log.result(tool)
    assert totals().items() >= {"model_calls": 3, "input": 6000, "tool_calls": 3}.items()


def test_results_between_the_lines_of_a_response_are_no_sign_of_a_relay(transcript, totals):
    log = transcript()
    for _ in range(3):
        log.run("Read", call={"id": "m"})
    assert totals().items() >= {"model_calls": 1, "tool_calls": 3}.items()


@pytest.mark.parametrize("original", ["on disk", "read and gone", "never seen"])
def test_forks_of_forks_without_turn_ids(rollout, totals, original):
    (parent := without_turn_ids(rollout())).call(input=10_000)
    if original == "read and gone":
        totals()
    (child := parent.fork()).call(input=11_000)
    parent.fork().call(input=12_000)
    child.fork().call(input=13_000)
    if original != "on disk":
        parent.path.unlink()
    assert totals().items() >= {"model_calls": 4, "input": 46_000 - 4 * 8000}.items()


def test_an_imported_conversation_made_no_call_until_it_goes_on(rollout, totals):
    log = rollout()
    log.add("event_msg", type="task_started", turn_id="external-import-turn-1")
    log.add("response_item", type="function_call", name="shell", call_id="c", arguments="{}")
    count(log, input_tokens=0, output_tokens=0, total_tokens=900)
    assert totals().items() >= {"model_calls": 0, "tool_calls": 0}.items()
    log.prompt("carry on")
    log.call()
    assert totals()["model_calls"] == 1


def test_running_totals_alone_give_their_differences(rollout, totals):
    (log := rollout()).prompt("go")
    for sent in (1000, 3000, 3000):
        sums = {"input_tokens": sent, "output_tokens": sent // 10, "total_tokens": sent + sent // 10}
        log.add("event_msg", type="token_count", info={"total_token_usage": sums})
    assert totals().items() >= {"model_calls": 2, "input": 3000, "output": 300}.items()


def test_a_thread_that_goes_on_in_a_second_file(rollout, agents, totals):
    (first := rollout()).prompt("Tidy the cart module")
    first.call(input=20_000)
    first.add("event_msg", type="task_complete")
    base = {"thread_id": first.session, "end_byte_offset": first.path.stat().st_size, "end_ordinal_exclusive": 6}
    second = Rollout(first.home, "sessions/2026/12/26", first.at + 5, id=first.session, history_base=base)
    second.path = second.path.rename(second.path.with_name(f"{second.path.stem}_{'9' * 8}.jsonl"))
    second.prompt("yes, go on")
    second.add(first.records[-2][0], **first.records[-2][1])  # the running total again
    second.total = first.total
    second.call(input=30_000)
    (agent,) = agents()
    assert (agent["title"], agent["state"], agent["context_tokens"]) == ("Tidy the cart module", "working", 30_000)
    assert totals()["model_calls"] == 2


@pytest.mark.parametrize("names_root", [False, True])
@pytest.mark.parametrize("kind", ["review", {"other": "guardian"}, {"thread_spawn": {}}])
def test_every_child_thread_belongs_to_its_root(rollout, calls_by_session, kind, names_root):
    root = parent = rollout()
    for _ in range(3):
        parent.call()
        named = {"session_id": root.session} if names_root else {}
        parent = rollout(source={"subagent": kind}, parent_thread_id=parent.session, **named)
    parent.call()
    assert calls_by_session() == {root.session: 4}


def test_a_codex_tool_finds_its_call_in_a_later_read(rollout, workspace):
    (log := rollout()).prompt("go")
    log.add("response_item", type="function_call", name="shell", call_id="c", arguments="{}")
    workspace()
    log.call()
    ledger = workspace().ledger
    assert ledger.execute("SELECT call FROM tools").fetchall() == ledger.execute("SELECT id FROM calls").fetchall()


@pytest.mark.parametrize(
    "prompt",
    [
        "# Context from my IDE setup:\n\n## Active file: a.py\n\n## My request for Codex:\nRound prices\n",
        "# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request for Codex:\nRound prices",
        "Implement the following plan:\n\n# Plan: Round prices\n\n## Goal\nNo half cents.",
        "PLEASE IMPLEMENT THIS PLAN:\n# Round prices\n\nNo half cents.",
        "<environment_context>zsh</environment_context>\nRound prices",
    ],
)
def test_a_title_is_the_users_words_without_their_wrapper(rollout, transcript, titles, prompt):
    for log in (rollout(), transcript()):
        log.prompt(prompt)
        log.call()
    assert titles() == ["Round prices"] * 2


def test_a_name_kept_outside_the_log(rollout, titles, pitboard):
    def name(thread, words):
        with (log.home / "session_index.jsonl").open("ab") as index:
            index.write(encode({"id": thread, "thread_name": words}))

    log = rollout()
    name(log.session, "Cart rounding")
    name("a thread whose log is gone", "Old work")
    titles()
    log.prompt("have a look at this")
    log.call()
    assert titles() == ["Cart rounding"]
    name(log.session, "Cents")
    assert titles() == ["Cents"]
    assert "Cents" in pitboard("report", "--by", "session", "--from", log.home)


def test_a_sessions_branch_is_its_latest(transcript, rollout, workspace):
    log = transcript()
    log.call(gitBranch="main")
    log.call(gitBranch="fix/retry")
    log.subagent("a1").call(gitBranch="worktree-a1")
    (codex := rollout(git={"branch": "index"})).call()
    found = dict(workspace().ledger.execute("SELECT id, branch FROM sessions"))
    assert found == {log.session: "fix/retry", codex.session: "index"}


def test_homes_nested_in_a_named_folder(transcript, configure, workspace, totals, pitboard, tmp_path):
    def move_in(name):
        log = transcript()
        log.call()
        folder = tmp_path / "desktop" / "org" / name / ".claude" / "projects" / "p"
        folder.mkdir(parents=True)
        shutil.move(log.path, folder)

    configure('sources.folders = ["~/desktop"]')
    assert "no logs in" in pitboard("status")
    running = workspace()
    move_in("one")
    move_in("two")
    stray = transcript().call()
    shutil.rmtree(tmp_path / "claude")
    (tmp_path / "desktop" / "org" / "one" / "output.jsonl").write_text(json.dumps(stray))
    assert running.refresh().ledger.execute("SELECT count(*) FROM calls").fetchone() == (2,)
    assert "no logs in" not in pitboard("status")


@pytest.mark.parametrize("with_rollout", [False, True])
def test_from_a_folder_whose_sessions_are_not_codexs(transcript, totals, tmp_path, with_rollout):
    (log := transcript()).call()
    (folder := tmp_path / "saved" / "sessions").mkdir(parents=True)
    shutil.copy(log.path, folder)
    if with_rollout:
        Rollout(folder.parent).call()
    assert totals("--from", folder.parent)["model_calls"] == 1 + with_rollout
