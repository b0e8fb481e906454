from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import pytest

from pitboard.support.home import Home
from pitboard.support.state_files import StateFiles


class Colour(StrEnum):
    RED = "red"


class Inner(NamedTuple):
    colour: Colour
    sizes: tuple[float, ...] = ()


class Outer(NamedTuple):
    name: str
    inner: Inner | None = None
    by_name: dict[str, Inner] = {}  # noqa: RUF012


FILES = StateFiles("things", Outer, upgrades=(lambda fields: {"name": fields["title"]},))


def stored(text):
    home = Home.find()
    Path(home.make("things"), "a.json").write_text(text)
    return FILES.load(home, "a")


def test_a_record_comes_back_with_its_types_under_any_key():
    home, record = Home.find(), Outer("x", Inner(Colour.RED, (1, 2.5)), {"y": Inner(Colour.RED)})
    FILES.save(home, "../odd key", record)
    assert list(FILES.every(home)) == [record] and FILES.load(home, "../odd key").inner.colour is Colour.RED
    FILES.remove(home, "../odd key")
    assert FILES.keys(home) == []


def test_a_file_without_a_version_is_upgraded():
    assert stored('{"title": "old"}') == Outer("old")


def test_a_field_that_a_later_release_added_is_passed_over():
    assert stored('{"version": 2, "name": "x", "more": 1}') == Outer("x")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[]",
        "{}",
        '{"version": 3, "name": "x"}',
        '{"version": 2, "name": 1}',
        '{"version": 2, "name": "", "inner": 1}',
    ],
)
def test_a_damaged_or_later_file_is_none(text):
    assert stored(text) is None
