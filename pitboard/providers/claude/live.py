"""A running Claude Code, between hooks."""

import os
from collections.abc import Iterator

from pitboard.providers.hooks import AgentProcess
from pitboard.providers.live import Keyboard, LiveAgents, SubagentRun


class LiveClaude(LiveAgents):
    clear_command = "/clear"
    resumes_after_limit = True
    copies_conversations = True
    session_variable = "CLAUDE_CODE_SESSION_ID"

    def keyboard(self, process: AgentProcess) -> Keyboard | None:
        from pitboard.providers.claude.keyboard import ClaudeKeyboard

        terminal = process.terminal.open(process.pid) if process.interactive else None
        return ClaudeKeyboard(terminal, process.root) if terminal else None

    def transcript(self, process: AgentProcess, session: str) -> str:
        """Return the transcript's path now.

        It moves to another project's folder when the agent enters a worktree, or the user runs /cd.
        """
        path = os.path.join(os.path.dirname(process.transcript), f"{session}.jsonl")
        if os.path.exists(path):
            return path
        import glob

        return next(glob.iglob(f"{glob.escape(process.root)}/projects/*/{glob.escape(session)}.jsonl"), path)

    def reopen_command(self, session: str) -> list[str]:
        return ["claude", "--resume", session]

    def copy_conversation(self, transcript: str, before_handoff: str, words: str, root: str, present: str) -> str:
        from pitboard.providers.claude import copying

        return copying.copy_conversation(transcript, before_handoff, words, root, present)

    def usual_work(self, agent_type: str) -> str:
        from pitboard.providers.claude import subagents

        return subagents.USUAL_WORK.get(agent_type, "")

    def subagents(self, transcript: str) -> Iterator[SubagentRun]:
        from pitboard.providers.claude import subagents

        return subagents.runs(transcript)
