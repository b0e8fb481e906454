"""What the user and the agent said to each other, word for word, and how that is kept within a bound."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from pitboard.handoff import blocks
from pitboard.handoff.blocks import CUT, MESSAGES, Label, Passage
from pitboard.support.masking import mask

ANSWERED = "answered"
SENT_BY = "sent by the agent "
MID_WORK = "in the middle of its work"
INTERRUPTED = "then the user interrupted it"
_IMAGE_CHARACTERS = 6000  # An image costs about as many tokens as this much text.
_BRIEF_REPLY = 1200
_BRIEFEST_REPLY = 240
_LAST_REPLY = 6000
_BRIEF_PROMPT = 2000


class Said(NamedTuple):
    label: Label  # a prompt, a reply, or a command that the user ran
    text: str
    detail: str = ""
    number: int = 0  # of a prompt, counted through the agent's whole chain
    rows: tuple[str, ...] = ()  # the ids of a prompt's own message in the log, and of its copies
    at: float = 0  # of a prompt that is in this log
    images: int = 0
    image_paths: tuple[str, ...] = ()
    attached: frozenset[str] = frozenset()  # the kinds of text that its own message would bring along

    @property
    def is_prompt(self) -> bool:
        return self.label in MESSAGES

    @property
    def size(self) -> int:
        return len(self.text) + (self.images * _IMAGE_CHARACTERS if self.rows else 0)

    def as_text(self) -> str:
        """Return its words, with the paths of the images that text cannot hold."""
        return "\n".join([self.text, *(f"[Image: source: {path}]" for path in self.image_paths)])

    def passage(self) -> Passage:
        return blocks.quotation(self.label, mask(self.as_text()), self.detail, self.number)


class Room(NamedTuple):
    """The characters that a dialogue may take."""

    usual: int  # Replies, pasted bulk and images give way to keep it within this.
    most: int  # Only beyond this do the user's own sentences.


IN_A_HISTORY = Room(60_000, 160_000)
IN_A_FILE = Room(160_000, 200_000)


def from_passage(passage: Passage) -> Said:
    """Return what a saved handoff says was said. Remarks on its place in that handoff no longer apply."""
    is_lasting = passage.detail.startswith(SENT_BY) or passage.detail in (MID_WORK, INTERRUPTED)
    return Said(passage.label or Label.REPLY, passage.text, passage.detail if is_lasting else "", passage.number)


def as_passages(dialogue: list[Said], last_is_answered: bool) -> list[Passage]:
    """Return the dialogue for a handoff. A prompt whose turn ended in a reply says so, since that reply may be cut."""
    passages = []
    is_answered = last_is_answered
    for said in reversed(dialogue):
        if said.label is Label.REPLY and said.detail != MID_WORK:
            is_answered = not said.detail
        if said.is_prompt and is_answered and not said.detail:
            said = said._replace(detail=ANSWERED)
        if said.label is Label.MESSAGE:
            is_answered = False
        passages.append(said.passage())
    return passages[::-1]


def size_of(dialogue: list[Said]) -> int:
    return sum(said.size for said in dialogue)


def bounded(dialogue: list[Said], room: Room) -> list[Said]:
    """Return the dialogue within its room. Each cut is marked, and a prompt that goes leaves a gap in the numbers."""
    kept: dict[int, Said] = dict(enumerate(dialogue))
    size = size_of(dialogue)
    for limit, places, shorten in _cuts(dialogue, room):
        for place in places:
            if size <= limit:
                break
            before = kept.pop(place, None)
            after = shorten(before) if before else None
            size -= before.size if before else 0
            if after:
                kept[place] = after
                size += after.size
    return [kept[place] for place in sorted(kept)]


def _cuts(dialogue: list[Said], room: Room) -> Iterator[tuple[int, list[int], Callable[[Said], Said | None]]]:
    """Yield each way to shorten, in order: the size above which it applies, where, and what it does."""
    prompts = [place for place, said in enumerate(dialogue) if said.is_prompt]
    replies = [place for place, said in enumerate(dialogue) if not said.is_prompt]
    old_replies = replies[:-1]
    yield room.usual, old_replies, lambda said: _both_ends(said, _BRIEF_REPLY)
    yield room.usual, old_replies, lambda said: _both_ends(said, _BRIEFEST_REPLY)
    yield room.usual, prompts[:-1], _without_bulk
    yield room.usual, replies[-1:], lambda said: _both_ends(said, _LAST_REPLY)
    yield room.most, old_replies, lambda said: None
    yield room.most, prompts[-1:], _without_bulk
    yield room.most, prompts[:-1], lambda said: _both_ends(said, _BRIEF_PROMPT)
    yield room.most, prompts[-1:], lambda said: _both_ends(said, room.usual)
    yield room.most, prompts[1:-1], lambda said: None


def _both_ends(said: Said, length: int) -> Said:
    if len(said.text) <= length:
        return said
    half = (length - len(CUT)) // 2 - 1
    return said._replace(text=f"{said.text[:half]} {CUT} {said.text[-half:]}", rows=())


def _without_bulk(said: Said) -> Said:
    text = blocks.without_bulk(said.text, margin="")
    if text == said.text and not said.images:
        return said
    return said._replace(text=text, rows=())
