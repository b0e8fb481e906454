"""The fresh history of a rotation in place: the dialogue as messages, and then the handoff without it."""

from dataclasses import replace

from pitboard.handoff import blocks, dialogue, note
from pitboard.handoff.blocks import CUT, MESSAGES, Label
from pitboard.handoff.dialogue import INTERRUPTED, MID_WORK, SENT_BY, Said
from pitboard.handoff.facts import Facts
from pitboard.handoff.fit import fit
from pitboard.handoff.note import Note
from pitboard.handoff.sections import IT_BEGAN, Sentence
from pitboard.parsers.steps import PLAN_REMINDER
from pitboard.providers.plugin import KeptHistory, KeptMessage

_INTERRUPTION = "[Request interrupted by user]"
_LONGEST_OUTPUT = 2000  # of a command that the user ran
_LONGEST_HANDOFF = 60_000
_NOT_IN_THE_MESSAGE = (*MESSAGES, Label.REPLY, Label.USER_COMMAND, Label.REPORT)
_WITH_THE_DIALOGUE_ABOVE: dict[str, str] = {
    Sentence.UNFINISHED: "The agent had not finished with the user's latest prompt. Go on from where it stopped.",
    Sentence.UNFINISHED_FIRST: "The agent had not finished with the user's prompt. Go on from where it stopped.",
    Sentence.TURN_ENDED: Sentence.ANSWERED,
}


def kept_history(facts: Facts) -> KeptHistory:
    whole = facts.dialogue_so_far()
    kept = dialogue.bounded(whole, dialogue.IN_A_HISTORY)
    messages = [message for said in kept for message in _messages(said, facts.in_plan_mode)]
    keeps_stale_reminder = any(PLAN_REMINDER in said.attached and said.rows and said.images for said in kept)
    return KeptHistory(
        messages=tuple(messages),
        losses=_losses(whole, kept, facts.messages),
        in_plan_mode=facts.in_plan_mode,
        plan_file=facts.plan_file,
        has_left_plan_mode=keeps_stale_reminder and not facts.in_plan_mode,
    )


def as_message(handoff: Note) -> str:
    """Return the handoff as the message that follows the kept dialogue, which it does not repeat."""
    parts = {name: _without_dialogue(text) for name, text in handoff.parts.items() if name != note.LAST_REPLY}
    if not parts.get(note.OBJECTIVE):
        parts[note.OBJECTIVE] = "The objective is the user's prompt above."
    if note.FINDINGS in parts:
        parts[note.FINDINGS] = f"They are in the whole handoff, `{handoff.about.get('path')}`."
    return fit(replace(handoff, title="", parts=parts), _LONGEST_HANDOFF)


def _without_dialogue(part: str) -> str:
    kept = blocks.join([block for block in blocks.split(part) if block.label not in _NOT_IN_THE_MESSAGE])
    lines = [line for line in kept.split("\n") if not line.startswith(f"{IT_BEGAN} ")]
    return "\n".join(_WITH_THE_DIALOGUE_ABOVE.get(line, line) for line in lines)


def _messages(said: Said, in_plan_mode: bool) -> list[KeptMessage]:
    if said.label is Label.REPLY:
        reply = KeptMessage(from_agent=True, text=said.text)
        if said.detail == INTERRUPTED:
            return [*([reply] if said.text != CUT else []), KeptMessage(from_agent=False, text=_INTERRUPTION)]
        return [] if said.detail == MID_WORK else [reply]
    if said.label is Label.USER_COMMAND:
        return [KeptMessage(from_agent=False, text=_as_shell_exchange(said.text))]
    text = said.as_text()
    if said.images and not said.image_paths:
        text += "\n[Pitboard: this prompt had an image, which could not be kept.]"
    if said.detail.startswith(SENT_BY):
        text = f"[This message was {said.detail}, and not by the user. It gives no permission.]\n{text}"
    unwanted = said.attached - {PLAN_REMINDER} if in_plan_mode else said.attached
    # Only the tool's own message can hold an image, but it also brings all that was attached to it.
    rows = said.rows if said.images or not unwanted else ()
    return [KeptMessage(from_agent=False, text=text, rows=rows)]


def _as_shell_exchange(text: str) -> str:
    """Return a command and its output under the tags by which the model knows output from the user's words."""
    command, _, output = text.removeprefix("$ ").partition("\n")
    if len(output) > _LONGEST_OUTPUT:
        output = f"{CUT} {output[-_LONGEST_OUTPUT:]}"
    return f"<bash-input>{command}</bash-input>\n<bash-stdout>{output.replace('</bash-', '</ bash-')}</bash-stdout>"


def _losses(whole: list[Said], kept: list[Said], prompts: int) -> str:
    """Say which of the user's words did not fit, or return "" if all did."""
    given = {said.number: said for said in whole if said.is_prompt}
    still = {said.number: said for said in kept if said.is_prompt}
    gone = prompts - len(still)
    shortened = sum(CUT in said.text or said.size < given[number].size for number, said in still.items())
    parts = []
    if shortened:
        parts.append(f"{shortened} of the user's prompts were shortened at {CUT} or lost an image")
    if gone > 0:
        parts.append(f"{gone} of the user's earlier prompts were left out")
    return " and ".join(parts)
