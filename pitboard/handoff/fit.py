"""Trimming a handoff to what Claude Code will inject."""

from dataclasses import replace

from pitboard.handoff import note
from pitboard.handoff.note import Note

CAP = 9950  # Claude Code's is 10,000 UTF-16 units; beyond it the text becomes a 2 KB preview
PRIORITY = (
    note.NEXT,
    note.GOAL,
    note.OBJECTIVE,
    note.DECISIONS,
    note.FAILURES,
    note.LAST_REPLY,
    note.VERIFICATION,
    note.FILES,
    note.RECORDED,
)
_PREFACE = "the text above the first heading"  # it comes last
_FLOOR = 400  # every part keeps this much before any gets more
_CUT = "\n[…]"


def length(text: str) -> int:
    return len(text.encode("utf-16-le", "replace")) // 2


def _start_of(text: str, room: int) -> str:
    if length(text) <= room:
        return text
    kept = text.encode("utf-16-le", "replace")[: max(0, room - len(_CUT) - 4) * 2].decode("utf-16-le", "ignore")
    kept = kept.rpartition("\n")[0] if "\n" in kept[len(kept) // 2 :] else kept
    return kept + ("\n```" if kept.count("```") % 2 else "") + _CUT


def fit(whole: Note, cap: int = CAP) -> str:
    if length(text := whole.render()) <= cap:
        return text
    texts = {name: whole.parts[name] for name in PRIORITY if whole.parts.get(name)}
    texts |= {_PREFACE: whole.preface} if whole.preface else {}
    path = whole.about.get("path")
    where = f"The whole handoff is in `{path}`; read it if you need more." if path else "The old transcript has more."

    def with_texts(kept: dict[str, str], cut: list[str]) -> str:
        notice = f"Shortened to fit, at each […], in: {'; '.join(cut) or 'the title'}. {where}"
        preface = f"{kept.get(_PREFACE, '')}\n\n{notice}".strip()
        return replace(whole, parts=kept, preface=preface, title=whole.title[:200]).render()

    spare = max(0, cap - length(with_texts(dict.fromkeys(texts, "."), list(texts))))
    rooms = dict.fromkeys(texts, 0)
    for most in (_FLOOR, cap // 3, cap):
        for name, text in texts.items():
            more = min(spare, min(most, length(text)) - rooms[name])
            rooms[name] += more
            spare -= more
    kept = {name: _start_of(text, rooms[name]) for name, text in texts.items()}
    return _start_of(with_texts(kept, [name for name in texts if kept[name] != texts[name]]), cap)
