"""Claude Code's hook payloads, and the answers that it takes."""

import os
from collections.abc import Mapping

from pitboard.parsers.base import Json, mapping, number, objects, string
from pitboard.providers.claude import holding
from pitboard.providers.claude.plugin import SERVED_VARIABLE, SILENT
from pitboard.providers.hooks import (
    AgentProcess,
    BackgroundWork,
    HoldPoint,
    HookEvent,
    HookKind,
    HookReply,
    Hooks,
    Reason,
    StartCause,
    StatusReport,
    SubagentLaunch,
    ToolOutput,
)
from pitboard.support.files import real_path
from pitboard.system import SYSTEM
from pitboard.terminals.address import TerminalAddress

HOSTED_VARIABLE = "PITBOARD_HOSTED"  # set by the bounded client, whose in-process hooks replace the installed ones
_KINDS = {
    "SessionStart": HookKind.SESSION_START,
    "UserPromptSubmit": HookKind.PROMPT,
    "PreToolUse": HookKind.BEFORE_TOOL,
    "PostToolUse": HookKind.AFTER_TOOL,
    "PostToolUseFailure": HookKind.TOOL_FAILED,
    "PostToolBatch": HookKind.AFTER_TOOLS,
    "Stop": HookKind.TURN_END,
    "PostModelSwitch": HookKind.MODEL_SWITCH,
    "SessionEnd": HookKind.SESSION_END,
    "FileChanged": HookKind.WAKE,
}
_STARTS = {"startup": StartCause.STARTUP, "clear": StartCause.CLEAR, "compact": StartCause.COMPACTION}
_CUT_SLACK = 0.9  # Claude Code cuts at a byte count and trims, so a cut output is a little short of its limit


def locate(transcript: str) -> tuple[str, str]:
    """Return Claude Code's config folder, and the transcript's path as the ledger spells it."""
    above, found, below = SYSTEM.with_slashes(transcript).rpartition("/projects/")
    if not found:
        return real_path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude"), transcript
    root = os.path.realpath(above)
    return root, os.path.join(root, "projects", below)


class ClaudeHooks(Hooks):
    def __init__(self, defined_agents: Mapping[str, tuple[str, str]] | None = None) -> None:
        """Take the agents that an SDK host's code defines, each with its model and effort."""
        self._defined_agents = defined_agents or {}

    def event(self, payload: Json, environment: Mapping[str, str], hosted: bool = False) -> HookEvent | None:
        get = payload.get
        if not string(get("session_id")) or not string(get("hook_event_name")):
            raise ValueError("the payload has no session_id or no hook_event_name")
        if HOSTED_VARIABLE in environment and not hosted:
            return None
        kind = _KINDS.get(payload["hook_event_name"], HookKind.OTHER)
        if kind is HookKind.SESSION_END and get("reason") in ("clear", "resume"):
            kind = HookKind.OTHER
        picked = kind is HookKind.MODEL_SWITCH and get("source") in ("command", "picker")
        waits, waits_for = _wait(payload)
        return HookEvent(
            kind=kind,
            process=_process(payload, environment, hosted),
            payload=payload,
            environment=environment,
            in_subagent=bool(get("agent_id")),
            start=_STARTS.get(string(get("source")), StartCause.OTHER) if kind is HookKind.SESSION_START else None,
            prompt=string(get("prompt")),
            author=holding.author(payload, environment, hosted),
            reply=string(get("last_assistant_message")),
            background=_at_stop(payload) if kind is HookKind.TURN_END else _started_by_tools(payload),
            tool_calls=_finished_calls(payload, kind),
            model=string(get("to_model") or get("model")),
            model_named=get("requested_model") not in (None, "default") if picked else None,
            waits=waits,
            waits_for=waits_for,
            subagent=string(get("agent_id")),
            reads=string(mapping(get("tool_input")).get("file_path")) if get("tool_name") == "Read" else "",
            leaves_session=payload["hook_event_name"] == "SessionEnd",
            has_silent_plugin=environment.get(SERVED_VARIABLE) == f"{SILENT}{environment.get('CLAUDE_PID')}",
        )

    def answer(self, event: HookEvent, reply: HookReply) -> Json:
        specific: Json = {}
        if reply.wake_file:
            specific["watchPaths"] = [reply.wake_file]
        if reply.context:
            specific["additionalContext"] = reply.context
        if reply.refusal:
            specific |= {"permissionDecision": "deny", "permissionDecisionReason": reply.refusal}
        elif reply.allows:
            specific |= {"permissionDecision": "allow", "permissionDecisionReason": "It is this agent's own handoff."}
        elif reply.launch:  # with no decision, so that the user's permission rules still apply
            changes = {key: value for key, value in reply.launch._asdict().items() if value}
            specific["updatedInput"] = mapping(event.payload.get("tool_input")) | changes
        if reply.output:
            from pitboard.providers.claude import tool_output

            specific["updatedToolOutput"] = tool_output.replaced(event.payload, reply.output)
        answer: Json = {"systemMessage": reply.notice} if reply.notice else {}
        if reply.ends_turn:
            answer |= {"continue": False, "stopReason": "Pitboard has the handoff"}
        if specific:
            answer["hookSpecificOutput"] = {"hookEventName": event.payload["hook_event_name"], **specific}
        return answer

    def answer_for_plugin(self, event: HookEvent, reply: HookReply) -> Json:
        answer = self.answer(event, reply)
        specific = mapping(answer.get("hookSpecificOutput"))
        result: Json = {key: specific[key] for key in ("updatedInput", "updatedToolOutput") if key in specific}
        if reply.context:
            result["additionalContext"] = [reply.context]
        if reply.ends_turn:
            result |= {"preventContinuation": True, "stopReason": answer["stopReason"]}
        if reply.refusal:
            result["deny"] = reply.refusal
        elif reply.allows:
            result["allow"] = True
        return result

    def status_report(self, payload: Json, now: float) -> StatusReport:
        from pitboard.parsers.claude import statusline

        root, transcript = locate(string(payload.get("transcript_path")))
        return StatusReport(
            root=root,
            transcript=transcript,
            session=statusline.session(payload),
            readings=statusline.readings(payload, now),
            other_readings=statusline.other_readings(payload, now),
            model=string(mapping(payload.get("model")).get("display_name")),
            context=int(number(mapping(payload.get("context_window")).get("total_input_tokens")) or 0) or None,
            cwd=string(payload.get("cwd")),
        )

    def hold_point(self, event: HookEvent) -> HoldPoint | None:
        return holding.point(event.payload, event.environment)

    def was_scheduled(self, process: AgentProcess, prompt_at: float) -> bool:
        return holding.was_scheduled(process.transcript, prompt_at)

    def needs_resume(self, event: HookEvent, seconds_to_reset: float) -> bool:
        return holding.needs_resume(event.environment, seconds_to_reset)

    def subagent_launch(self, event: HookEvent) -> SubagentLaunch | None:
        if event.payload.get("tool_name") != "Agent":
            return None
        from pitboard.providers.claude import subagents

        return subagents.launch(event, self._defined_agents)

    def tool_output(self, event: HookEvent) -> ToolOutput | None:
        from pitboard.providers.claude import tool_output

        return tool_output.of(event.payload)

    def failure_cut_at(self, event: HookEvent) -> int:
        limit, shown = event.environment.get("BASH_MAX_OUTPUT_LENGTH", ""), string(event.payload.get("error"))
        was_cut = limit.isdecimal() and len(shown.encode(errors="replace")) >= int(limit) * _CUT_SLACK
        return int(limit) if was_cut else 0

    def output_folders(self, process: AgentProcess) -> tuple[str, str]:
        import glob

        own = os.path.join(process.transcript.removesuffix(".jsonl"), "tool-results")
        return own, f"{glob.escape(process.root)}/projects/*/*/tool-results"


def _process(payload: Json, environment: Mapping[str, str], hosted: bool) -> AgentProcess:
    root, transcript = locate(string(payload.get("transcript_path")))
    named_pid = environment.get("CLAUDE_PID", "")
    pid = int(named_pid) if named_pid.isdecimal() else 0
    return AgentProcess(
        provider="claude",
        pid=pid,
        session=payload["session_id"],
        transcript=transcript,
        root=root,
        cwd=string(payload.get("cwd")),
        interactive=not hosted and not environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk"),
        hosted=hosted,
        terminal=TerminalAddress.of(environment),
        model_named=bool(environment.get("ANTHROPIC_MODEL")),
        lead=holding.lead_of(pid, environment),
    )


def _wait(payload: Json) -> tuple[Reason | None, str]:
    """Return what the event says that the agent now waits for."""
    event, tool, arguments = payload["hook_event_name"], payload.get("tool_name"), mapping(payload.get("tool_input"))
    if event == "StopFailure" and not payload.get("agent_id"):  # a subagent's failure goes to its parent
        reason = Reason.LIMIT if payload.get("error") == "rate_limit" else Reason.ERROR
        return reason, string(payload.get("last_assistant_message") or payload.get("error"))
    if event == "Notification" and payload.get("notification_type") == "elicitation_dialog":
        return Reason.QUESTION, string(payload.get("message"))
    if event in ("PreToolUse", "PermissionRequest") and tool == "AskUserQuestion":
        return Reason.QUESTION, " ".join(string(each.get("question")) for each in objects(arguments.get("questions")))
    if event == "PermissionRequest" and tool == "ExitPlanMode":
        return Reason.QUESTION, "approve its plan?"
    if event == "PermissionRequest":
        from pitboard.parsers.claude.tool_calls import telling_argument

        return Reason.PERMISSION, f"allow {string(tool)} {telling_argument(arguments)}".rstrip() + "?"
    return None, ""


def _at_stop(payload: Json) -> BackgroundWork:
    """Return the work that goes on after a turn.

    A teammate is listed as running for as long as it exists. While it works, the registry says busy.
    """
    tasks = [task for task in objects(payload.get("background_tasks")) if task.get("status", "running") == "running"]
    shells = (task for task in tasks if task.get("type") == "shell")
    return BackgroundWork(
        commands=tuple(string(task.get("command") or task.get("description")) for task in shells),
        subagents=any(task.get("type") in ("subagent", "workflow") for task in tasks),
    )


def _finished_calls(payload: Json, kind: HookKind) -> tuple[str, ...]:
    calls = [payload] if kind is HookKind.TOOL_FAILED else objects(payload.get("tool_calls"))
    return tuple(string(call.get("tool_use_id")) for call in calls)


def _started_by_tools(payload: Json) -> BackgroundWork:
    arguments = (mapping(call.get("tool_input")) for call in objects(payload.get("tool_calls")))
    return BackgroundWork(tuple(string(each.get("command")) for each in arguments if each.get("run_in_background")))
