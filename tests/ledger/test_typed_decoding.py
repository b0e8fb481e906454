"""A field of an unexpected type costs that field alone, and never its call."""

import copy
import io
import json
from pathlib import Path

from pitboard.parsers.claude.transcript import TranscriptParser
from pitboard.parsers.lines import feed
from tests.faults.test_fuzz import places
from tests.logs import use

ODD = [None, True, 7, -1, 2.0, 0.5, 2**63, "", "7", "\ud83d", "2026-12-26T08:00:00", [], [1], [{}], {}, {"a": 1}]
RECORDED = sorted((Path(__file__).parents[1] / "streams" / "recorded").glob("*/projects/**/*.jsonl"))


def parse(data):
    reading = TranscriptParser("/projects/p/s.jsonl", {})
    fed = feed(reading, io.BytesIO(data))
    assert fed.fault is None
    return fed, reading.finish()


def test_an_odd_field_changes_nothing_else_in_recorded_transcripts():
    assert RECORDED
    for path in RECORDED:
        odd_lines = [json.dumps(json.loads(line) | {"isSidechain": 7}) for line in path.read_text().splitlines()]
        plain_lines = [json.dumps(json.loads(line) | {"isSidechain": False}) for line in odd_lines]
        _, odd = parse("\n".join([*odd_lines, ""]).encode())
        fed, plain = parse("\n".join([*plain_lines, ""]).encode())
        assert fed.skipped == 0
        assert odd.calls.keys() == plain.calls.keys()
        assert [call.context for call in odd.calls.values()] == [call.context for call in plain.calls.values()]


def test_any_field_of_any_type(transcript):
    log, tool = transcript(), use("Edit", file_path="a.py", old_string="a", new_string="é\n")
    extras = {"speed": "fast", "inference_geo": "us", "server_tool_use": {"web_search_requests": 1}}
    sound = [
        log.call(tool, usage=extras, requestId="r", gitBranch="main", effort="high"),
        log.result(tool, [{"type": "text", "text": "done"}, {"type": "image"}]),
    ]
    for index in range(len(list(places(sound)))):
        for value in ODD:
            records = copy.deepcopy(sound)
            container, key = list(places(records))[index]
            container[key] = value
            _, events = parse("".join(json.dumps(record) + "\n" for record in records).encode())
            needed = key in (0, "type", "message", "id", "usage") or str(key).endswith("_tokens")
            assert needed or [call.output for call in events.calls.values()] == [100], (key, value)
