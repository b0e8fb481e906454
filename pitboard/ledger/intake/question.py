"""Telling which logs can bear on a question, so that the others may be read after it is answered.

A file's times only suggest which logs to read first. Every other log is surveyed, and is left for later only if it has
no record in the period and shares no session and no id with what the answer is made from. That finds the original of a
copy that was dated anew, and a recent line in a file that looks old.
"""

import math
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from pitboard.ledger.database import Ledger
from pitboard.ledger.intake.ingest import Job
from pitboard.ledger.logs.sources import LogFile
from pitboard.ledger.store import reused_ids
from pitboard.ledger.store.copies import listed
from pitboard.parsers.base import Survey
from pitboard.parsers.events import REQUEST
from pitboard.parsers.lines import LONGEST_LINE, open_log
from pitboard.providers.registry import formats

Surveys = dict[str, Survey]  # by the log's path
_TAIL = 1 << 13
_LARGEST_SURVEYED = 1 << 28  # bytes; a survey holds a little of every line in memory
_OF_SESSIONS = "session IN (SELECT value FROM json_each(?))"


class Question(NamedTuple):
    """What a command wants to know about: the calls since some time, and perhaps all of one session."""

    since: float
    session: str | None = None  # as the user named it
    uses_plan: bool = False  # a plan's weights are fitted to all history

    @property
    def uses_timeline(self) -> bool:
        return self.session is not None


def may_wait(job: Job, question: Question) -> bool:
    """Guess whether a log is from before the period. Only a log that was never read and can be surveyed may wait."""
    log = job.log
    kind = formats().get(log.source.format or "")
    if job.cursor or not kind or not kind.survey or log.size > _LARGEST_SURVEYED:
        return False
    if log.mtime_ns / 1e9 < question.since:
        return True
    with suppress(OSError), open(log.path, "rb") as file:  # Copying a folder gives its old logs new times.
        if file.seek(max(0, log.size - _TAIL), os.SEEK_SET):
            file.readline()
        found = kind.survey(log.path, file, False)
        return found is not None and 0 < found.last_at < question.since
    return False


def survey_all(logs: Iterable[LogFile], question: Question) -> Surveys:
    """Survey the logs. One that is left out of the result has to be read."""
    surveys = {}
    for log in logs:
        survey = formats()[log.source.format or ""].survey
        with suppress(OSError), open_log(log.path) as file:
            lines = file if log.size <= LONGEST_LINE else iter(partial(file.readline, LONGEST_LINE), b"")
            if survey and (found := survey(log.path, lines, question.uses_timeline)):
                surveys[log.path] = found
    return surveys


def bearing_on(ledger: Ledger, question: Question, jobs: list[Job], surveys: Surveys) -> list[Job]:
    """Return the jobs that could change the answer that the ledger now gives."""
    sessions = _sessions_asked_about(ledger, question)
    ids = {*sessions, *_ids_in(ledger, sessions)} - {""}
    if question.uses_timeline:
        ids.update(_ids_of(ledger, "marks", sessions))
    unknown = Survey(math.inf)
    found = []
    for job in jobs:
        survey = surveys.get(job.log.path, unknown)
        if survey.last_at >= question.since or survey.has_any(ids):
            found.append(job)
    return found


def needs_everything(ledger: Ledger, question: Question) -> bool:
    """Tell whether the answer may depend on any log at all, once those that are known to bear on it have been read."""
    if question.uses_plan and ledger.execute("SELECT 1 FROM readings").fetchone():
        return True
    with_id = "SELECT 1 FROM sessions WHERE id = ? AND last_at NOT NULL"
    if question.session is not None and not ledger.execute(with_id, (question.session,)).fetchone():
        return True  # Any session may have that name.
    # A relay's calls and those of telemetry go by other ids than the ones in the logs.
    from_telemetry = ledger.execute(f"SELECT 1 FROM calls WHERE id GLOB '{REQUEST}*'").fetchone()
    return bool(from_telemetry or reused_ids.known(ledger))


def _sessions_asked_about(ledger: Ledger, question: Question) -> list[str]:
    """Return the sessions of the question, and those that rotations link, since one may give its name to another."""
    query = """SELECT id FROM sessions WHERE last_at >= ? UNION SELECT ifnull(?, '')
               UNION SELECT old FROM rotations UNION SELECT new FROM rotations"""
    return [session for (session,) in ledger.execute(query, (question.since, question.session))]


def _ids_of(ledger: Ledger, table: str, sessions: list[str]) -> list[str]:
    return [key for (key,) in ledger.execute(f"SELECT id FROM {table} WHERE {_OF_SESSIONS}", (listed(sessions),))]


def _ids_in(ledger: Ledger, sessions: list[str]) -> list[str]:
    """Return the ids of the sessions' calls and tool calls. One that is packed goes wherever its call does."""
    ids = _ids_of(ledger, "calls", sessions) + _ids_of(ledger, "tools", sessions)
    for (calls,) in ledger.execute(f"SELECT calls FROM totals WHERE {_OF_SESSIONS}", (listed(sessions),)):
        ids += calls.split()
    # An advisor's call and a search's fee have the id of a message or a tool call as a part of their own.
    return ids + [part for key in ids if ":" in key for part in key.split(":")]
