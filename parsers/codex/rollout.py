"""Codex's rollouts, as numbers."""

import os
import re

from pitboard.parsers.base import (
    Json,
    Parser,
    epoch_seconds,
    load,
    mapping,
    moment,
    number,
    string,
    text_of,
)
from pitboard.parsers.codex.commands import SHELLS, has_failed, patched_files, prompt_of, tool_text
from pitboard.parsers.codex.thread_files import first_ancestor, inherited_total, root_thread
from pitboard.parsers.codex.usage import SilentReplies, SilentReply, Tokens, UsageReports, running_total
from pitboard.parsers.events import (
    FLEX,
    Activity,
    Call,
    Events,
    LimitScope,
    OtherReading,
    Owner,
    Reading,
    Session,
    Subagent,
    TimelineEvent,
    TimelineKind,
    Tool,
    ToolKind,
    runs_locally,
)
from pitboard.parsers.lines import COMPRESSED
from pitboard.parsers.titles import title_of
from pitboard.parsers.tools import command_kind, digest, prompt_detail

_KINDS = {"apply_patch": ToolKind.EDIT, "spawn_agent": ToolKind.AGENT, "request_user_input": ToolKind.ASK}
_FAST_TIERS = ("priority", "fast")
_IMPORTED_TURN = "external-import"  # made by another tool, whose own log counts it
_HARMLESS_ERRORS = ("thread_rollback_failed", "active_turn_not_steerable")  # the turn goes on after these
_ONE_MODELS_LIMIT = r"usage limit for \S"


def _error_name(error: Json) -> str:
    """Return Codex's name for an error. One that has details is an object with that name as its only key."""
    info = error.get("codex_error_info")
    return string(info) or next(iter(mapping(info)), "")


def _role_and_name(meta: Json) -> tuple[str | None, str | None]:
    """Return the role and name of a child thread.

    One that Codex starts by itself, such as a review, has its purpose as its role.
    """
    kind = mapping(meta.get("source")).get("subagent")
    spawn = mapping(mapping(kind).get("thread_spawn"))
    role = string(spawn.get("agent_role")) or string(mapping(kind).get("other")) or string(kind)
    name = string(spawn.get("agent_path")).rpartition("/")[2] or string(spawn.get("agent_nickname"))
    return role or None, name or None


class RolloutParser(Parser):
    def __init__(self, path: str, state: Json) -> None:
        super().__init__(path, state)
        named = os.path.basename(path).removesuffix(COMPRESSED).removesuffix(".jsonl")[-36:]
        fresh = {
            "session": named,
            "thread": "",
            "turn": "",
            "file": named,
            "ancestor": named,
            "model": "",
            "effort": "",
            "tier": "",
        }
        state.update(fresh | {"branch": "", "at": 0.0, "total": 0, "epoch": 0} | state)
        self.news: Json = {}
        self._usage = UsageReports(state)
        self._silent = SilentReplies(state)

    def feed(self, line: bytes, position: int) -> None:
        record, state = load(line), self.state
        payload, kind = mapping(record.get("payload")), record.get("type")
        state["at"] = moment(record.get("timestamp"), state["at"])
        if kind == "session_meta":
            self._meta(payload)
        elif kind == "turn_context":
            state["turn"] = string(payload.get("turn_id")) or state["turn"]
            state.update(model=string(payload.get("model")), effort=string(payload.get("effort")))
            if "service_tier" in payload:
                state["tier"] = string(payload["service_tier"])
        elif kind == "token_usage_record" and (response := string(payload.get("response_id"))):
            if tokens := self._usage.of_record(payload):
                self._call(response, tokens, string(payload.get("model")))
        elif kind == "compacted":
            self._mark(TimelineKind.COMPACTION, str(state["total"]))
            state["epoch"] += 1
        elif kind == "event_msg":
            self._event(payload)
        elif kind == "response_item":
            self._item(payload, position)
        else:
            return
        if state["at"]:
            self.news.setdefault("started", state["at"])
            self.news["last_at"] = max(state["at"], self.news.get("last_at", 0))

    def _meta(self, payload: Json) -> None:
        state, original = self.state, string(payload.get("forked_from_id"))
        if "version" in state:  # a fork repeats those of its ancestors after its own
            if original and payload.get("id") == state["ancestor"]:
                state["ancestor"] = original
            return
        own = string(payload.get("id")) or state["session"]
        root = root_thread(self.path, payload) or own
        state.update(
            session=root,
            thread="" if root == own else own,
            version=string(payload.get("cli_version")),
            branch=string(mapping(payload.get("git")).get("branch")),
            may_hold_copies=bool(original or root != own) and not payload.get("history_base"),
            forked_from=original,
            ancestor=original or own,
        )
        self.news["cwd"] = string(payload.get("cwd")) or None
        state["server"] = string(payload.get("model_provider"))[:100]
        if base := mapping(payload.get("history_base")):  # the file carries on from another, and copies nothing
            state.update(total=inherited_total(self.path), ancestor=state["file"], forked_from="")
            state.update(titled=base.get("thread_id") == own, start_context=None)
        if root != own:
            self.events.subagents.append(Subagent(root, own, None, *_role_and_name(payload)))

    def _owner(self) -> Owner:
        state = self.state
        return Owner(state["session"], state["thread"], state["at"], int(bool(state["thread"])))

    @property
    def _turn(self) -> str:
        """Return what identifies the current turn.

        A fork's copies keep their turn ids. Without those, they go by the thread that the forks began from.
        """
        state = self.state
        if not state["turn"] and state.pop("forked_from", None):
            state["ancestor"] = first_ancestor(self.path, state["ancestor"])
        return str(state["turn"] or state["ancestor"])

    def _mark(self, kind: TimelineKind, key: str, detail: str = "", size: int = 0) -> None:
        if self._turn.startswith(_IMPORTED_TURN):
            return
        self.events.timeline.append(TimelineEvent(f"{self._turn}:{kind}:{key}", *self._owner(), kind, detail, size))

    def _event(self, payload: Json) -> None:
        kind, state = payload.get("type"), self.state
        if kind == "token_count":
            self._token_count(payload)
        elif kind == "task_started":
            self._silent.begin_turn()
            state["turn"] = string(payload.get("turn_id")) or state["turn"]
            state.pop("failed", None)
            self.news["activity"] = Activity.WORKING
        elif kind in ("task_complete", "turn_aborted"):
            self._end_turn(payload)
        elif kind == "error" and _error_name(payload) not in _HARMLESS_ERRORS:
            self._fail(payload)
        elif kind == "exited_review_mode" or mapping(payload.get("item")).get("type") == "ExitedReviewMode":
            self._silent.note_usage()  # the reviewer's own rollout has the calls behind this turn's reply
        elif kind == "thread_settings_applied":
            settings = mapping(payload.get("thread_settings"))
            state.update(
                tier=string(settings.get("service_tier")), model=state["model"] or string(settings.get("model"))
            )
        elif kind == "sub_agent_activity":
            self._launch(payload, string(payload.get("event_id")))
        elif (item := mapping(payload.get("item"))).get("type") == "SubAgentActivity":
            self._launch(item, string(item.get("id")))
        elif kind == "thread_name_updated" and (title := string(payload.get("thread_name"))):
            self.news.update(title=title, title_rank=3)
        elif (prompt := prompt_of(payload)) and not state["thread"]:
            if not state["turn"]:  # older versions mark a turn by nothing but its prompt
                self._uncounted_call(self._silent.end_turn())
                self._silent.begin_turn()
            self._mark(
                TimelineKind.PROMPT, f"{state['total']}:{digest(prompt.encode())}", prompt_detail(prompt), len(prompt)
            )
            if not state.get("titled") and "title" not in self.news:
                self.news.update(title=title_of(prompt), title_rank=1)
            state["titled"] = True

    def _end_turn(self, payload: Json) -> None:
        last_reply = self._silent.end_turn()  # it is no call if an interrupt or an error cut it short
        if payload["type"] == "turn_aborted":
            self._mark(TimelineKind.INTERRUPT, str(self.state["total"]))
        elif payload.get("error"):
            self._fail(mapping(payload["error"]))
        else:
            self._uncounted_call(last_reply)
        self.news["activity"] = Activity.FAILED if self.state.pop("failed", False) else Activity.IDLE

    def _fail(self, error: Json) -> None:
        state = self.state
        state["failed"], self.news["activity"] = True, Activity.FAILED
        if _error_name(error) != "usage_limit_exceeded":
            self._mark(TimelineKind.ERROR, str(state["total"]))
        elif re.search(_ONE_MODELS_LIMIT, string(error.get("message"))):
            self._mark(TimelineKind.LIMIT, str(state["total"]), LimitScope("", state["model"]).detail)
        else:
            resets_at = state.get("spent_until", 0)
            self._mark(TimelineKind.LIMIT, str(state["total"]), size=resets_at if resets_at > state["at"] else 0)

    def _launch(self, activity: Json, tool_id: str) -> None:
        """Link a subagent to the call that launched it, but not in a fork, whose copies of these events would give it
        the subagents of its original.
        """
        child = string(activity.get("agent_thread_id"))
        is_fork = self.state.get("may_hold_copies") and not self.state["thread"]
        if activity.get("kind") == "started" and child and tool_id and not is_fork:
            self.events.subagents.append(Subagent(self.state["session"], child, launched_by=tool_id))

    def _token_count(self, payload: Json) -> None:
        state, info, limits = self.state, mapping(payload.get("info")), mapping(payload.get("rate_limits"))
        is_news = running_total(info) not in (0, state["total"])
        is_news &= not state.get("may_hold_copies")  # which bear the time of the copying
        spent_until = []
        for slot in ("primary", "secondary"):
            window = mapping(limits.get(slot))
            percent, minutes = number(window.get("used_percent")), number(window.get("window_minutes"))
            left = number(window.get("resets_in_seconds"))
            resets_at = epoch_seconds(window.get("resets_at") or (left and state["at"] + left))
            if percent is None or not minutes or not resets_at:
                continue
            length = round(minutes / 5) * 5 or 1  # old versions say 299 and 10,079
            figures = length, resets_at, min(percent, 100), state["at"]
            if limits.get("limit_id") in (None, "codex"):
                self.events.readings.append(Reading(*figures, confirmed_at=state["at"] if is_news else None))
                spent_until.append(int(resets_at) if percent >= 100 else 0)
            elif is_news:
                name = string(limits.get("limit_name")) or string(limits.get("limit_id"))
                self.events.other_readings.append(OtherReading(name[:60], *figures))
        if spent_until:
            state["spent_until"] = max(spent_until)
        if size := number(info.get("model_context_window")):
            self.news["window"] = int(size)
        if tokens := self._usage.of_count(info):
            # Sibling forks may reach one running total, but hardly with the same parts.
            parts = "" if state["turn"] else ":" + "-".join(map(str, tokens))
            self._call(f"{self._turn}:{state['total']}{parts}", tokens)

    def _uncounted_call(self, reply: SilentReply | None) -> None:
        """Add a reply that got no usage. Not in a fork, whose copies of replies come without theirs."""
        if reply and not self.state.get("may_hold_copies"):
            self._add_call(f"{self._turn}:uncounted:{reply.number}", Tokens(0, 0, 0, 0), at=reply.at)

    def _call(self, call_id: str, tokens: Tokens, model: str = "") -> None:
        self._silent.note_usage()
        self.state.pop("failed", None)
        self._add_call(call_id, tokens, model)

    def _add_call(self, call_id: str, tokens: Tokens, model: str = "", at: float | None = None) -> None:
        state = self.state
        if self._turn.startswith(_IMPORTED_TURN):
            return
        model = model or state["model"]
        self.events.add_call(
            Call(
                call_id,
                *self._owner()._replace(at=at or state["at"]),
                model + FLEX if model and state["tier"] == "flex" else model,
                *(tokens.input, tokens.output, tokens.cache_read, tokens.cache_write, 0, tokens.context),
                epoch=state["epoch"],
                stop="end_turn",
                effort=state["effort"],
                fast=state["tier"] in _FAST_TIERS,
                version=state.get("version", ""),
                branch=state["branch"],
                searches=state.pop("searches", 0),
                is_local=runs_locally(state.get("server", ""), model),
            )
        )
        state.setdefault("start_context", tokens.context or None)
        # A tool call is written before the usage of the response that made it.
        for tool_id in state.pop("uncounted", ()):
            self.events.add_caller(tool_id, call_id)

    def _item(self, payload: Json, position: int) -> None:
        kind, tool_id = string(payload.get("type")), string(payload.get("call_id"))
        if self._turn.startswith(_IMPORTED_TURN):
            return
        self._uncounted_call(self._silent.note_item(payload, self.state["at"]))
        if kind == "web_search_call" and mapping(payload.get("action")).get("type", "search") == "search":
            self.state["searches"] = self.state.get("searches", 0) + 1
        if tool_id and kind.endswith("_call"):
            name, text = string(payload.get("name")) or kind.removesuffix("_call"), tool_text(payload)
            purpose = command_kind(text) if name in SHELLS else _KINDS.get(name, ToolKind.OTHER)
            target = next(iter(patched_files(text)), "") if purpose == ToolKind.EDIT else ""
            facts = self.state["model"], "", name, purpose, target, digest(text.encode()), position
            self.events.tools.setdefault(tool_id, Tool._make((tool_id, *self._owner(), *facts, None, False)))
            self.state["uncounted"] = [*self.state.get("uncounted", ())[-50:], tool_id]
            self.news["activity"] = Activity.ASKING if purpose == ToolKind.ASK else Activity.WORKING
        elif tool_id and kind.endswith("_output"):
            output = text_of(payload.get("output"))
            self.events.add_result(tool_id, len(output), has_failed(output) is True)
            self.news["activity"] = Activity.WORKING

    def finish(self) -> Events:
        state, news = self.state, self.news
        if "last_at" in news and state["thread"]:
            finished = news["activity"] in (Activity.IDLE, Activity.FAILED) if "activity" in news else None
            child = Subagent(state["session"], state["thread"], self.path, last_at=news["last_at"], finished=finished)
            self.events.subagents.append(child)
            self.events.sessions.append(Session(state["session"], cwd=news.get("cwd"), last_at=news["last_at"]))
        elif "last_at" in news:
            facts = {"path": self.path, "epoch": state["epoch"], "start_context": state.get("start_context")}
            self.events.sessions.append(Session(state["session"], branch=state["branch"] or None, **news | facts))
        return self.events
