import random
from pathlib import Path

import pytest

from pitboard.handoff import note, sections, store
from pitboard.handoff.fit import CAP, PRIORITY, fit, length
from pitboard.handoff.note import Note
from pitboard.support.errors import PitboardError

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "handoff-1.md"


def test_a_handoff_of_format_1_opens_whole():
    text = FORMAT_1.read_text()
    opened = note.parse(text)
    assert opened.render() == text
    assert (opened.title, opened.about["agent"], opened.about["cwd"]) == (
        "Fix retry backoff",
        "claude",
        "/home/dev/api",
    )
    assert tuple(opened.parts) == (note.GOAL, *note.REQUIRED, note.RECORDED, note.LAST_REPLY)
    assert opened.parts[note.NEXT] == "Apply the cap after the jitter, then run `pytest tests/test_retry.py`."


@pytest.mark.parametrize(
    "saved", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", "\r\n"), lambda t: "\n\n" + t.rstrip()]
)
def test_it_reads_the_same_as_editors_save_it(tmp_path, saved):
    (tmp_path / "h.md").write_bytes(saved(FORMAT_1.read_text()).encode())
    opened, clean = store.read(str(tmp_path / "h.md")), store.read(str(FORMAT_1))
    assert (opened.parts, opened.title, opened.about["cwd"]) == (clean.parts, clean.title, clean.about["cwd"])


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "empty"), ("é".encode("utf-16"), "UTF-8"), (b"a\0b", "UTF-8"), (b"x" * (store.LARGEST + 1), "over 1 MiB")],
    ids=["empty", "utf-16", "binary", "huge"],
)
def test_what_is_no_handoff_is_refused(tmp_path, data, cause):
    (tmp_path / "h.md").write_bytes(data)
    with pytest.raises(PitboardError, match=cause):
        store.read(str(tmp_path / "h.md"))


@pytest.mark.parametrize("style", ["## {}", "### 1. {}", "**{}**", "## **{}:**", "# {} #"])
def test_headings_as_models_write_them(style):
    text = "\n".join(f"{style.format(name.replace('and', '&').title())}\nabout {name}" for name in note.REQUIRED)
    for reply in (text, f"Here it is:\n```markdown\n{text}\n```"):
        assert note.parse(reply).parts == {name: f"about {name}" for name in note.REQUIRED}


def test_an_open_fence_hides_no_part():
    assert note.parse("## Verification\n```\n1 failed\n## Next action\nFix it.").parts[note.NEXT] == "Fix it."


def test_what_fits_is_left_alone():
    assert fit(note.parse(FORMAT_1.read_text())) == FORMAT_1.read_text()


def test_trimming_follows_the_priority_and_says_what_went():
    whole = Note({name: "\n".join(["- words " * 5] * 70) for name in PRIORITY}, "t", {"path": "/h/whole.md"})
    fitted = note.parse(fit(whole))
    sizes = [len(fitted.parts[name]) for name in PRIORITY]
    assert sizes[:4] == sorted(sizes, reverse=True)[:4] and min(sizes) > 300
    assert fitted.parts[note.NEXT].rstrip() == whole.parts[note.NEXT].rstrip()
    assert "/h/whole.md" in fitted.preface and note.FILES in fitted.preface and note.NEXT not in fitted.preface


def test_any_handoff_fits_and_keeps_every_part():
    seeded = random.Random(1)
    for _ in range(60):
        pieces = ["😀", "word ", "\n", "日本語", "\n```\ncode\n```\n", "x" * 300]
        parts = {name: "a" + "".join(seeded.choices(pieces, k=seeded.choice([1, 30, 900]))) for name in note.ORDER}
        text = fit(Note(parts, "t" * seeded.choice([5, 5000]), {"path": "/h.md"}, "p" * seeded.choice([0, 20_000])))
        assert length(text) <= CAP
        assert note.parse(text).parts.keys() == parts.keys()


@pytest.mark.parametrize(
    ("current", "expected"),
    [
        ("- Use tabs.", "- Never touch the lexer.\n- Keep it\n- Use tabs."),
        ("- never touch the lexer", "- Keep it\n- never touch the lexer"),
        (
            "- Retired: Never touch the lexer (it is ours now)",
            "- Keep it\n- Retired: Never touch the lexer (it is ours now)",
        ),
        ("- **Retired:** touch the lexer", "- Keep it\n- **Retired:** touch the lexer"),
        ("- Retired: the", "- Never touch the lexer.\n- Keep it\n- Retired: the"),
        (sections.NONE_FOUND, "- Never touch the lexer.\n- Keep it"),
    ],
)
def test_constraints_carry_until_retired(current, expected):
    assert sections.carry("- Never touch\n  the lexer.\n1. Keep it\n- Retired: an older one", current) == expected


def test_a_folders_odd_characters_are_escaped_in_the_first_line_and_read_back():
    about = {"cwd": "/a\x9b2J\u202e--> é"}
    first = (rendered := Note(about=about).render()).partition("\n")[0]
    assert first.isprintable() and first.count("-->") == 1 and note.parse(rendered).about == about
