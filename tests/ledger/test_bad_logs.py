"""A fault in a log costs that line, and is counted."""

import os

import pytest

from pitboard.parsers import lines
from pitboard.parsers.claude.transcript import TranscriptParser
from tests.logs import encode


@pytest.fixture
def counted(pitboard):
    def run():
        report = pitboard("report", "--json")
        return report["totals"]["model_calls"], report["skipped_lines"]

    return run


def spoiled(**usage):
    return encode({"type": "assistant", "message": {"id": "bad", "model": "m", "usage": usage}})


BAD_LINES = {
    "cut short": b'{"type":"assistant","mess\n',
    "no object": b"[1, 2]\n",
    "binary": b"\x00\xff\xfe\n",
    "text for a count": spoiled(output_tokens="12"),
    "negative count": spoiled(output_tokens=-5),
    "absurd count": spoiled(output_tokens=10**18),
    "text for a message": b'{"type":"assistant","message":"hello"}\n',
    # The newest Pythons decode as deep as the stack allows, which is over 100,000 levels.
    "deeply nested": b'{"a":' + b"[" * 2_000_000 + b"]" * 2_000_000 + b"}\n",
}


@pytest.mark.parametrize("line", BAD_LINES.values(), ids=BAD_LINES)
def test_a_bad_line_is_skipped_and_counted_once(transcript, counted, pitboard, line):
    log = transcript()
    log.call()
    log.write(line)
    log.call()
    assert counted() == counted() == (2, 1)
    assert "1 malformed" in pitboard("status")


def test_unknown_records_blank_lines_and_empty_files_are_no_fault(transcript, counted):
    log = transcript()
    log.write({"type": "from-the-future", "message": 7})
    log.write(b"\n")
    log.call()
    transcript().write(b"")
    assert counted() == (1, 0)


def test_line_separators_and_lone_surrogates_in_text(transcript, counted):
    log = transcript()
    record = log.call("one\u2028two\x85three")
    log.write(encode(record).replace(b'"id":"', b'"id":"2').replace(b"one", b"\\ud83d"))
    assert counted() == (2, 0)


@pytest.mark.parametrize(
    "resave",
    [
        lambda d: d.replace(b"\n", b"\r\n"),
        lambda d: b"\xef\xbb\xbf" + d,
        bytes.rstrip,
        lambda d: d.replace(b'":', b'": '),
    ],
    ids=["CRLF", "BOM", "no final newline", "spaces"],
)
def test_a_file_as_people_save_it(transcript, totals, resave):
    log = transcript()
    log.run("Read", "x" * 5000, file_path="a.py")
    log.call()
    clean = totals("--from", log.path)
    log.path.write_bytes(resave(log.path.read_bytes()))
    assert totals("--from", log.path) == totals() == clean


def test_a_half_written_line_waits_for_its_end(transcript, counted):
    log = transcript()
    line = encode(log.call()).replace(b'"id":"', b'"id":"2')
    log.write(line[:60])
    assert counted() == (1, 0)
    log.write(line[60:])
    assert counted() == (2, 0)


@pytest.mark.parametrize("how", ["truncated", "replaced", "rewritten longer"])
def test_a_file_that_starts_over_is_read_again_and_nothing_is_lost(transcript, counted, how):
    log = transcript()
    for _ in range(3):
        log.call()
    assert counted() == (3, 0)
    if how == "replaced":
        log.path.unlink()
    log.path.write_bytes(b"")
    added = {"truncated": 1, "replaced": 3, "rewritten longer": 5}[how]
    for _ in range(added):
        log.call()
    assert counted() == (3 + added, 0)


def test_an_oversized_line_is_counted_once_though_it_arrives_in_pieces(transcript, counted, monkeypatch):
    monkeypatch.setattr(lines, "LONGEST_LINE", 2 << 20)
    log = transcript()
    log.call()
    for _ in range(3):
        log.write(b"x" * (3 << 19))
        assert counted()[0] == 1
    log.write(b"\n")
    log.call("y" * (3 << 19))
    assert counted() == (2, 1)


def test_an_unreadable_file_is_named_and_tried_again(transcript, pitboard, counted, monkeypatch):
    locked = transcript()
    locked.call()
    transcript().call()

    def refuse(path, *arguments, **options):  # chmod does not stop root
        if path == str(locked.path):
            raise PermissionError(13, "Permission denied")
        return open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr("pitboard.parsers.lines.open", refuse, raising=False)
        report = pitboard("report", "--json")
        assert (report["totals"]["model_calls"], report["unreadable_files"]) == (1, [str(locked.path)])
    assert counted() == (2, 0)


def test_pipes_dead_links_and_link_loops_hang_nothing(transcript, counted):
    log = transcript()
    log.call()
    os.mkfifo(log.path.with_name("pipe.jsonl"))
    log.path.with_name("dead.jsonl").symlink_to("nowhere")
    log.path.with_name("loop").symlink_to(log.path.parent)
    assert counted() == (1, 0)


def test_only_appended_bytes_are_parsed(transcript, counted, monkeypatch):
    log = transcript()
    log.call()
    counted()
    fed, feed = [], TranscriptParser.feed
    monkeypatch.setattr(TranscriptParser, "feed", lambda self, line, at: fed.append(line) or feed(self, line, at))
    record = log.call()
    assert counted() == counted() == (2, 0)
    assert fed == [encode(record)]


def test_from_names_what_is_wrong(pitboard, tmp_path):
    (tmp_path / "notes.txt").write_text("hello")
    assert "no such file" in pitboard("report", "--from", tmp_path / "gone", status=1)
    assert "no log that Pitboard reads" in pitboard("report", "--from", tmp_path / "notes.txt", status=1)
