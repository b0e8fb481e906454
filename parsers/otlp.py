"""Claude Code's `api_request` events, from OTLP log exports in their JSON form."""

from typing import Any

from pitboard.parsers.base import (
    LAST_MOMENT,
    Format,
    Json,
    Malformed,
    Parser,
    amount,
    load,
    mapping,
    moment,
    number,
    objects,
    string,
)
from pitboard.parsers.events import REPORTED, REQUEST, SIDE, TELEMETRY_RANK, Call, Events, Session, Tag

_EVENT = "claude_code.api_request"
_MOST_TAGS = 64
_LONGEST_TEXT = 200
_MOST_DIGITS = 30


def read(export: Json, events: Events) -> int:
    """Add an export's calls to `events`. Return the number of malformed events, which cost only themselves."""
    skipped = 0
    for group in objects(export.get("resourceLogs")):
        resource = _attributes(mapping(group.get("resource")))
        for scope in objects(group.get("scopeLogs")):
            for record in objects(scope.get("logRecords")):
                if mapping(record.get("body")).get("stringValue") == _EVENT:
                    try:
                        _add(events, record, resource)
                    except Malformed:
                        skipped += 1
    return skipped


def call_of(attributes: Json) -> Call:
    """Read an event as a plugin hears it, with plain attributes."""
    facts = {key: str(value)[:_LONGEST_TEXT] for key, value in attributes.items()}
    return _call(facts, {}, moment(facts.get("event.timestamp"), 0))


def _attributes(owner: Json) -> dict[str, str]:
    """Return the attributes as text. Exporters write a number as 12, as "12" or as 12.0, under one of three keys."""
    found = {}
    for attribute in objects(owner.get("attributes")):
        value: Any = next(iter(mapping(attribute.get("value")).values()), None)
        if type(value) is bool:
            value = str(value).lower()
        if type(value) in (str, int, float):
            found[string(attribute.get("key"))[:_LONGEST_TEXT]] = str(value)[:_LONGEST_TEXT]
    return found


def _add(events: Events, record: Json, resource: dict[str, str]) -> None:
    facts = _attributes(record)
    at = moment(facts.get("event.timestamp"), 0) or _seconds(record.get("timeUnixNano"))
    call = _call(facts, resource, at)
    events.add_call(call)
    events.tags += [Tag(call.session, name, value, at) for name, value in list(resource.items())[:_MOST_TAGS]]
    window = _count(facts.get("context_window_size"))
    if window and not call.thread:
        events.sessions.append(Session(call.session, window=window))


def _call(facts: dict[str, str], resource: dict[str, str], at: float) -> Call:
    session = facts.get("session.id") or resource.get("session.id")
    if not session or not 0 < at < LAST_MOMENT or "input_tokens" not in facts:
        raise Malformed("an event without a session, a time or usage")
    request = facts.get("request_id", "")
    fresh = _count(facts.get("input_tokens"))
    output = _count(facts.get("output_tokens"))
    cached = _count(facts.get("cache_read_tokens"))
    written = _count(facts.get("cache_creation_tokens"))
    return Call(
        id=REQUEST + (request or f"{session}:{at}:{fresh}:{output}:{cached}"),
        session=session,
        thread=_thread(facts),
        at=at,
        rank=TELEMETRY_RANK,
        model=facts.get("model", "").removesuffix("[1m]"),
        input=fresh,
        output=output,
        cache_read=cached,
        cache_write=written,
        write_1h=min(_count(facts.get("cache_creation_1h_tokens")), written),
        context=fresh + cached + written,
        stop=REPORTED,
        effort=facts.get("effort", ""),
        fast=facts.get("speed") == "fast",
        request_id=request,
        stated_usd=_dollars(facts.get("cost_usd")),
        version=resource.get("service.version", ""),
    )


def _count(text: str | None) -> int:
    try:
        return amount(float(text or 0))
    except ValueError:
        raise Malformed("not a token count") from None


def _dollars(text: str | None) -> float:
    try:
        return number(float(text or 0)) or 0
    except ValueError:
        return 0


def _seconds(nanoseconds: object) -> int:
    digits = str(nanoseconds)[:_MOST_DIGITS]
    return int(digits) // 10**9 if digits.isdecimal() else 0


def _thread(facts: dict[str, str]) -> str:
    source = facts.get("query_source", "")
    if source.startswith("agent:") or (not source and "agent_id" in facts):
        return facts.get("agent_id") or "sidechain"
    if source in ("", "sdk") or source.startswith("repl_main_thread"):
        return ""
    return SIDE + source


class ExportParser(Parser):
    """One export a line, as the OpenTelemetry Collector's file exporter writes them."""

    def feed(self, line: bytes, position: int) -> None:
        if read(load(line), self.events):
            raise Malformed("a malformed event")  # The line counts as skipped, but its sound events are kept.

    def finish(self) -> Events:
        return self.events


OTLP = Format(
    name="otlp",
    version=2,
    provider="claude",
    parser=ExportParser,
    recognises=lambda record: "resourceLogs" in record or "resourceMetrics" in record,
    accepts=lambda name: name.endswith((".json", ".jsonl")),
    steps=lambda records: iter(()),
    describe_tool=lambda record, tool_id: "",
)
