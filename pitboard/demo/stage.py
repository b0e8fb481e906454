"""The demo's world: two weeks of history, six live agents and a plan that fills."""

import os
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from pitboard.alerts.attention import Attention
from pitboard.board import request
from pitboard.control.rotation import records
from pitboard.demo import script
from pitboard.demo.actor import Actor
from pitboard.demo.log import Rollout, Transcript
from pitboard.handoff import note, store
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.providers.hooks import Reason
from pitboard.providers.registry import DEFAULT
from pitboard.providers.setup import SetupRequest
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home

MINUTE, HOUR, DAY = 60, 3600, 86_400
_WEIGHT_A_POINT = 5_200_000


class Demo:
    def __init__(self, folder: Path, now: float) -> None:
        self.folder, self.start, self.dice = folder, now, random.Random(7)
        self.home = Home.find()
        self.usage: list[tuple[float, int]] = []
        self._weight = 0
        self._furnish()
        self._write_history()
        self.subagents: list[Transcript] = []
        self.actors = [self._api(), self._web(), self._docs(), self._paging(), self._bench()]
        self.codex = Rollout(folder, script.SEARCH, self.dice, now - 14 * MINUTE)
        for number in range(24):
            self.codex.step(now - (23 - number) * 35)
        self._report_plan()

    def _furnish(self) -> None:
        for role in (script.API, script.PAGING, script.WEB, script.DOCS, script.BENCH, script.SEARCH):
            (self.folder / role.folder / ".claude" / "agents").mkdir(parents=True)
            (self.folder / role.folder / "CLAUDE.md").write_text(f"Run `{role.check}` before you finish.\n")
            self._check_out(role)
        self.home.make()
        Path(self.home.config_file).write_text("[alerts]\ndesktop = false\nbell = false\n")
        (self.folder / "api" / ".claude" / "agents" / "reviewer.md").write_text(script.CHECKLIST_AGENT)
        for plan in DEFAULT.setup.plan(self.home, Config(), SetupRequest()):
            DEFAULT.setup.apply(self.home, plan)
        background.note_ingest(self.home)

    def _check_out(self, role: script.Role) -> None:
        git = self.folder / role.project / ".git" / (f"worktrees/{role.worktree}" if role.worktree else "")
        git.mkdir(parents=True)
        (git / "HEAD").write_text(f"ref: refs/heads/{role.branch}\n")
        if role.worktree:
            (git / "commondir").write_text("../..\n")
            (self.folder / role.worktree / ".git").write_text(f"gitdir: {git}\n")

    def _open(self, role: script.Role, at: float) -> Transcript:
        log = Transcript(self.folder, role, self.dice)
        log.usage = self.usage
        log.prompt(at)
        return log

    def _write_history(self) -> None:
        starts = [self.start - day * DAY - self.dice.uniform(0, 5) * HOUR for day in range(13, 0, -1)]
        for number, start in enumerate([*starts, self.start - 6 * HOUR, self.start - 3 * HOUR]):
            log, calls = self._open(script.EARLIER[number % 4], start), self.dice.randint(15, 130)
            log.work(start, start + calls * 30, calls)
            log.reply(start + calls * 30 + 9, "That is done.")
        self.usage.clear()

    def _api(self) -> Actor:
        now = self.start
        log = self._open(script.API, now - 110 * MINUTE)
        log.work(now - 110 * MINUTE, now - 100 * MINUTE, 9)
        explorer = log.launch(now - 99 * MINUTE, "Explore", "Find every caller of retry")
        explorer.work(now - 99 * MINUTE, now - 96 * MINUTE, 11)
        explorer.reply(now - 95 * MINUTE, "Four callers.")
        log.use_tool(now - 26 * MINUTE, cold=True)
        log.work(now - 26 * MINUTE, now - 5 * MINUTE, 37)
        log.list_tasks(now - 5 * MINUTE + 1, 3)
        for kind, task in (("reviewer", "Review the backoff change"), ("Explore", "Check the upload timeouts")):
            self.subagents.append(log.launch(now - 4 * MINUTE + len(self.subagents), kind, task))
            self.subagents[-1].work(now - 3 * MINUTE, now - 20, 6)
        log.use_tool(now - 8, "Bash", command=script.API.check)
        return Actor(self.home, log, "busy", now)

    def _web(self) -> Actor:
        role, start = script.WEB, self.start - 70 * MINUTE
        log = self._open(role, start)
        for calls, minutes, cause in ((50, 32, "model_calls"), (42, 30, "task_end")):
            log.work(start, start := start + minutes * MINUTE, calls)
            handoff = note.parse(script.HANDOFF.format(prompt=role.prompt, file=role.files[0], check=role.check))
            handoff.title, old, log = role.title, log.session, self._open(role, start)
            link = old, log.session, start, cause, store.save(self.home, handoff), role.title
            spool.leave(self.home, str(self.folder / "claude"), "claude", rotations=[link])
        asked_at = self.start - 4 * MINUTE
        log.work(start, asked_at - 20, 10)
        log.list_tasks(asked_at - 10, 1)
        log.use_tool(asked_at, "Bash", command="npm install zod")
        wants = Attention(Reason.PERMISSION, asked_at, "allow Bash npm install zod?")
        return Actor(self.home, log, "waiting", self.start).has_waited(wants)

    def _docs(self) -> Actor:
        log = self._open(script.DOCS, self.start - 25 * MINUTE)
        log.work(self.start - 25 * MINUTE, self.start - 13 * MINUTE, 20)
        wants = Attention(Reason.FINISHED, self.start - 12 * MINUTE, "The guide is written, in nine steps.")
        log.reply(wants.since, wants.text)
        return Actor(self.home, log, "idle", self.start).has_waited(wants)

    def _paging(self) -> Actor:
        log = self._open(script.PAGING, self.start - 18 * MINUTE)
        log.work(self.start - 18 * MINUTE, self.start - MINUTE, 24)
        log.list_tasks(self.start - 40, 1)
        log.use_tool(self.start - 5, "Edit", file_path=str(log.cwd / script.PAGING.files[0]), new_string="cursor")
        return Actor(self.home, log, "busy", self.start)

    def _bench(self) -> Actor:
        log = self._open(script.BENCH, self.start - 9 * MINUTE)
        log.work(self.start - 9 * MINUTE, self.start - 2 * MINUTE, 7)
        log.use_tool(self.start - MINUTE, "Bash", command="python -m suites --repeat 5")
        return Actor(self.home, log, "busy", self.start)

    def _report_plan(self) -> None:
        readings = []
        for at, weight in sorted(self.usage):
            self._weight += weight
            points = self._weight / _WEIGHT_A_POINT
            readings.append(Reading(300, self.start + 125 * MINUTE, min(99, round(48 + points)), at))
            readings.append(Reading(10_080, self.start + 3.4 * DAY, min(99, round(23 + points / 8)), at))
        self.usage.clear()
        if readings:
            spool.leave(self.home, str(self.folder / "claude"), "claude", readings=readings)

    def step(self, now: float) -> None:
        for actor in self.actors:
            actor.step(now)
        if self.dice.random() < 0.06:
            self.codex.step(now)
        if self.subagents and self.dice.random() < 0.15:
            if self.subagents[0].calls < 9:
                self.subagents[0].use_tool(now)
            else:
                self.subagents.pop(0).reply(now, "Nothing to report.")
        self._report_plan()

    @contextmanager
    def playing(self) -> Iterator[None]:
        over = threading.Event()

        def play() -> None:
            while not over.wait(0.5):
                self.step(time.time())

        (thread := threading.Thread(target=play, daemon=True)).start()
        try:
            yield
        finally:
            over.set()
            thread.join()


@contextmanager
def staged(folder: Path, now: float) -> Iterator[Demo]:
    """While it lasts, this process and its children see only the demo's folders."""
    folders = {"CLAUDE_CONFIG_DIR": "claude", "CODEX_HOME": "codex", "PITBOARD_HOME": "pitboard"}
    with patch.dict(os.environ, {name: str(folder / inner) for name, inner in folders.items()}):
        stage = Demo(folder, now)
        try:
            yield stage
        finally:
            for actor in stage.actors:
                actor.close()
            for rotation in records.every(stage.home):  # or its worker would outlive the folder
                if rotation.active:
                    request.cancel(stage.home, rotation.session)
                    time.sleep(0.5)
