"""The files of one Gemini CLI session, and the whole JSON documents that older versions wrote."""

import os
from contextlib import suppress
from glob import escape, glob

import orjson

from pitboard.parsers.base import HeldSession, Json, Malformed, UnknownFormat, load, objects, string
from pitboard.parsers.lines import open_log, records

_LARGEST_DOCUMENT = 512 << 20


def is_document(path: str) -> bool:
    return path.endswith(".json")


def parent_by_place(path: str) -> str:
    """Return the session of a subagent's file, which lies in `chats/<session>/`, or else ""."""
    folder, name = os.path.split(path)
    above, session = os.path.split(folder)
    return session if os.path.basename(above) == "chats" and not name.startswith("session-") else ""


def is_subagent_document(path: str) -> bool:
    return is_document(path) and bool(parent_by_place(path))


def document_records(path: str) -> list[Json]:
    """Return a document as the lines of a newer version's file: a header, and then the messages.

    It raises Malformed.
    """
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > _LARGEST_DOCUMENT:
            raise OSError(0, f"it is larger than {_LARGEST_DOCUMENT >> 20} MiB")
        document = load(file.read())
    if "sessionId" not in document or "messages" not in document:
        raise UnknownFormat
    # The header leaves out what changes, so that the lines after it keep their places.
    header = {key: document.get(key) for key in ("sessionId", "projectHash", "startTime", "kind")}
    summary = [{"$set": {"summary": document["summary"]}}] if "summary" in document else []
    return [header, *objects(document["messages"]), *summary]


def is_chat_document(path: str) -> bool:
    with suppress(OSError, Malformed):
        return is_document(path) and bool(document_records(path))
    return False


def document_as_lines(path: str) -> bytes:
    try:
        return b"".join(orjson.dumps(each, option=orjson.OPT_APPEND_NEWLINE) for each in document_records(path))
    except (Malformed, orjson.JSONEncodeError):
        raise OSError(0, "it is not whole") from None


def project_folder(path: str) -> str:
    """Return where Gemini CLI was started, which it notes beside the `chats` folder."""
    project = path.rpartition(f"{os.sep}chats{os.sep}")[0]
    with (
        suppress(OSError),
        open(os.path.join(project, ".project_root"), encoding="utf-8-sig", errors="replace") as file,
    ):
        return file.readline(4096).strip() if project else ""
    return ""


def session_of(path: str) -> str:
    with suppress(OSError, Malformed):
        if is_document(path):
            return string(document_records(path)[0]["sessionId"])
        with open_log(path) as file:
            return string(next(records(file), {}).get("sessionId"))
    return ""


def document_session(path: str) -> list[HeldSession]:
    """Return none if a newer version has copied it."""
    if os.path.exists(path + "l"):
        return []
    return [HeldSession(path, parent_by_place(path) or session_of(path), os.path.getmtime(path))]


def _has_calls(path: str) -> bool:
    """Tell whether a file holds a call. A resume can leave a file that holds only the opening message."""
    with suppress(OSError), open(path, "rb") as file:
        return any(b'"tokens"' in line for line in file)
    return False


def session_files(path: str) -> list[str]:
    """Return a session's files, oldest first.

    A session goes on in a new file when a hook clears it, or when a newer version resumes it.
    """
    folder, name = os.path.split(path)
    short_id = name.partition(".")[0].rpartition("-")[2]
    named = glob(os.path.join(escape(folder), f"session-*-{escape(short_id)}.json*"))
    others = [each for each in named if each != path and each.endswith((".json", ".jsonl"))]
    files = [path, *(each for each in others if _has_calls(each) and session_of(each) == session_of(path))]
    # Names start with the minute. Within one minute, later files have a number after it.
    return sorted(
        (each for each in files if each + "l" not in files),
        key=lambda each: (each[: len(folder) + 25], len(each), each),
    )


def subagent_files(path: str) -> list[str]:
    session = session_of(path)
    return sorted(glob(os.path.join(escape(os.path.dirname(path)), escape(session), "*.json*"))) if session else []
