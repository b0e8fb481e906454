"""Recording what an agent says that it waits for, and alerting. All hooks and plugins come through here."""

import time

from pitboard.alerts import attention
from pitboard.alerts.attention import Attention, AttentionRecord
from pitboard.providers.hooks import AgentProcess, HookEvent, HookKind, Reason, StartCause
from pitboard.support.home import Home
from pitboard.support.processes import pid_exists

SHORT_TURN = 30  # seconds
_SAME_DIALOG = 1  # seconds within which a plugin and a hook may tell of one dialog in different words


def observe(home: Home, event: HookEvent) -> None:
    if event.waits:
        waits(home, event.process, event.waits, event.waits_for, event.subagent)
    elif event.kind is HookKind.TURN_END and not event.in_subagent and not event.background.subagents:
        _turn_ended(home, event)
    elif event.leaves_session and not event.in_subagent:
        _leaves(home, event.process)
    elif event.kind is HookKind.PROMPT and not event.in_subagent:
        goes_on(home, event.process, prompted=not event.is_notice)
    elif event.kind in (HookKind.AFTER_TOOLS, HookKind.AFTER_TOOL, HookKind.TOOL_FAILED):
        if event.subagent or not event.in_subagent:
            goes_on(home, event.process, event.subagent)
    elif event.kind is HookKind.SESSION_START and event.start is not StartCause.COMPACTION and not event.in_subagent:
        _starts(home, event.process)


def _starts(home: Home, process: AgentProcess) -> None:
    from pitboard.ledger import happenings

    earlier = attention.load(home, process.session)
    was_at_work = earlier.prompted_at and (not earlier.wants or earlier.wants.is_dialog)
    if was_at_work and earlier.is_open and earlier.pid and not pid_exists(earlier.pid):
        happenings.record(home, happenings.Kind.DIED, process, reason=happenings.FOUND_LATER)
    attention.update(home, process.session, lambda known: _told_by(process, known)._replace(wants=None))


def _leaves(home: Home, process: AgentProcess) -> None:
    from pitboard.ledger import happenings

    attention.update(home, process.session, _closed)
    happenings.record(home, happenings.Kind.WENT_ON, process, reason=happenings.EXITED)


def _turn_ended(home: Home, event: HookEvent) -> None:
    from pitboard.parsers.questions import closing_question

    if question := closing_question(event.reply):
        waits(home, event.process, Reason.QUESTION, question, in_reply=True)
    else:
        waits(home, event.process, Reason.FINISHED, event.reply)


def _closed(known: AttentionRecord) -> AttentionRecord:
    """Keep why it waited, since a headless run exits before its alert is sent, but none of its words."""
    return known._replace(is_open=False, closed_at=time.time(), wants=known.wants and known.wants._replace(text=""))


def died(home: Home, process: AgentProcess) -> None:
    """Record that the agent's process has ended in the middle of a task, and alert."""
    from pitboard.alerts import outbox, rules
    from pitboard.ledger import happenings

    death = Attention(Reason.DIED, time.time())
    happenings.leave(home, happenings.Happening(death.since, process.session, "", happenings.Kind.DIED))
    attention.update(home, process.session, lambda known: _closed(known)._replace(wants=death, thread=""))
    outbox.post(home, [rules.of_death(process.session, rules.place_of(process.cwd), death, death.since)])


def waits(
    home: Home, process: AgentProcess, reason: Reason, words: str = "", subagent: str = "", in_reply: bool = False
) -> None:
    """Record that the agent now waits for the user, and alert. `words` may be raw text of the conversation."""
    from pitboard.alerts import outbox, rules
    from pitboard.ledger import happenings

    wants = Attention(reason, time.time(), _first_words(words, process.cwd), in_reply=in_reply)

    def changed(known: AttentionRecord) -> AttentionRecord:
        if known.wants and known.thread == subagent and _is_repeat(known.wants, wants):
            return known
        return _told_by(process, known)._replace(wants=wants, thread=subagent)

    if not (record := attention.update(home, process.session, changed)):
        return
    if wants.blocks:
        why = happenings.IN_REPLY if in_reply else reason
        happenings.record(home, happenings.Kind.NEEDS_YOU, process, reason=why, thread=subagent)
    short = wants.since - record.prompted_at < SHORT_TURN
    # Only tmux can say that nobody is looking. Elsewhere, whoever asked a moment ago is taken to be still there.
    if wants.blocks or not short or (process.interactive and process.terminal.tmux_pane):
        outbox.post(home, [rules.of_wait(process.session, process.provider, rules.place_of(process.cwd), wants, short)])


def goes_on(home: Home, process: AgentProcess, subagent: str = "", prompted: bool = False) -> None:
    """Record that a thread is at work, and so wants nothing. `prompted` says that the user has just given it a task."""

    def changed(known: AttentionRecord) -> AttentionRecord:
        if prompted:
            return _told_by(process, known)._replace(wants=None, thread="", prompted_at=time.time())
        return known._replace(wants=None, thread="") if known.wants and known.thread == subagent else known

    known = attention.load(home, process.session)
    if changed(known) == known:  # which spares most hooks the lock
        return
    attention.update(home, process.session, changed)
    # A subagent's dialog stays open through a prompt.
    if known.wants and known.wants.blocks and known.thread == subagent:
        from pitboard.ledger import happenings

        happenings.record(home, happenings.Kind.WENT_ON, process, thread=subagent)


def _told_by(process: AgentProcess, known: AttentionRecord) -> AttentionRecord:
    pid = process.terminal_pid or process.pid
    return known._replace(
        provider=process.provider, root=process.root, pid=pid, terminal=process.terminal, is_open=True
    )


def _is_repeat(known: Attention, new: Attention) -> bool:
    if known.is_dialog and new.is_dialog:
        return new.text in ("", known.text) or new.since - known.since < _SAME_DIALOG
    return (known.reason, known.in_reply) == (new.reason, new.in_reply)


def _first_words(words: str, folder: str) -> str:
    from pitboard.support import text
    from pitboard.support.masking import mask

    prose = text.short_paths(words[:4000], folder).replace("**", "").lstrip("# \n")
    return text.one_line(mask(prose), 160)
