"""A long scan decodes with msgspec, and hooks and odd lines go through a dict. Both must give the same events."""

import copy
import io
import json
from pathlib import Path

import pytest

from pitboard.parsers import shapes
from pitboard.parsers.claude import transcript as parser
from pitboard.parsers.claude.records import TranscriptRecord
from pitboard.parsers.lines import feed
from tests.faults.test_fuzz import places
from tests.logs import use

ODD = [None, True, 7, -1, 2.0, 0.5, 2**63, "", "7", "\ud83d", "2026-12-26T08:00:00", [], [1], [{}], {}, {"a": 1}]
RECORDED = sorted((Path(__file__).parents[1] / "streams" / "recorded").glob("*/projects/**/*.jsonl"))


@pytest.fixture
def both_ways(monkeypatch):
    typed, plain = shapes.LineDecoder(TranscriptRecord), shapes.LineDecoder(TranscriptRecord)

    def parse(data, decoder, threshold):
        monkeypatch.setattr(shapes, "WORTH_IMPORTING", threshold)
        monkeypatch.setattr(parser, "DECODER", decoder)
        reading = parser.TranscriptParser("/projects/p/s.jsonl", {})
        fed = feed(reading, io.BytesIO(data))
        assert fed.fault is None
        return fed, vars(reading.finish()), reading.state

    return lambda data: (parse(data, typed, 0), parse(data, plain, float("inf")))


def test_recorded_transcripts(both_ways):
    assert RECORDED
    for path in RECORDED:
        typed, plain = both_ways(path.read_bytes())
        assert typed == plain and typed[0].skipped == 0


def test_any_field_of_any_type(transcript, both_ways):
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
            typed, plain = both_ways("".join(json.dumps(record) + "\n" for record in records).encode())
            assert typed == plain, (key, value)
            needed = key in (0, "type", "message", "id", "usage") or str(key).endswith("_tokens")
            assert needed or [call.output for call in typed[1]["calls"].values()] == [100], (key, value)
