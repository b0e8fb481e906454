"""Claude Code's subagents: the model that one would start on, and which of them still run."""

import glob
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from pitboard.parsers.base import MALFORMED, load, mapping, string
from pitboard.providers.hooks import HookEvent, ModelChoice, SubagentLaunch
from pitboard.providers.live import SubagentRun
from pitboard.support.files import names_in

USUAL_WORK = {"Plan": "planning", "Explore": "inspection"}
_INHERITING_BUILT_INS = ("general-purpose", "Explore", "Plan", "claude")
_FRONTMATTER_CHARACTERS = 1 << 16
_SILENT_SECONDS = 900  # one that has written nothing for this long died with its process


def runs(transcript: str) -> Iterator[SubagentRun]:
    """Yield a session's subagents, by the notes that Claude Code keeps beside the transcript."""
    folder = os.path.join(transcript.removesuffix(".jsonl"), "subagents")
    for name in names_in(folder, ".meta.json"):
        path = os.path.join(folder, name)
        with suppress(OSError, *MALFORMED), open(path, "rb") as file:
            meta, log = load(file.read()), path.removesuffix(".meta.json") + ".jsonl"
            silence = time.time() - os.path.getmtime(log if os.path.exists(log) else path)
            yield SubagentRun(
                call=string(meta.get("toolUseId")),
                running=not meta.get("finished") and silence < _SILENT_SECONDS,
                in_background=meta.get("requestShape") == "background",
            )


def launch(event: HookEvent, defined_in_code: Mapping[str, tuple[str, str]]) -> SubagentLaunch | None:
    arguments, variable = mapping(event.payload.get("tool_input")), event.environment.get
    agent_type = string(arguments.get("subagent_type")) or "general-purpose"
    defined = ModelChoice() if agent_type == "fork" else _definition(event, agent_type, defined_in_code)
    if defined is None and not arguments.get("model"):
        return None  # one that we cannot see, such as a plugin's, may name a model
    defined = defined or ModelChoice()
    models = string(arguments.get("model")), defined.model, variable("CLAUDE_CODE_SUBAGENT_MODEL", "")
    return SubagentLaunch(
        call=string(event.payload.get("tool_use_id")),
        agent_type=agent_type,
        usual_work=USUAL_WORK.get(agent_type, ""),
        task=(string(arguments.get("description")), string(arguments.get("prompt"))),
        inherited=ModelChoice(event.model, string(mapping(event.payload.get("effort")).get("level"))),
        named=ModelChoice(  # in Claude Code's order of precedence
            model=next((model for model in models if model not in ("", "inherit")), ""),
            effort=string(arguments.get("effort")) or defined.effort or variable("CLAUDE_CODE_EFFORT_LEVEL", ""),
        ),
        fixed=agent_type == "fork",
    )


def _definition(event: HookEvent, agent_type: str, in_code: Mapping[str, tuple[str, str]]) -> ModelChoice | None:
    if agent_type in in_code:
        return ModelChoice(*in_code[agent_type])
    for folder in _folders(event):
        for path in filter(os.path.isfile, glob.iglob(f"{glob.escape(folder)}/agents/**/*.md", recursive=True)):
            with suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
                if agent_type in (text := file.read(_FRONTMATTER_CHARACTERS)):
                    from pitboard.providers.claude.definitions.agents import parse_frontmatter  # YAML is slow to import

                    if (front := parse_frontmatter(text)).text("name") == agent_type:
                        return ModelChoice(front.text("model"), front.text("effort"))
    return ModelChoice() if agent_type in _INHERITING_BUILT_INS else None


def _folders(event: HookEvent) -> Iterator[str]:
    """Yield the folders that may define agents, the nearest project's first, and the user's last."""
    folder = os.path.abspath(event.environment.get("CLAUDE_PROJECT_DIR") or event.process.cwd)
    while folder != event.environment.get("HOME"):
        yield os.path.join(folder, ".claude")
        if os.path.exists(os.path.join(folder, ".git")) or folder == (folder := os.path.dirname(folder)):
            break
    yield event.process.root
