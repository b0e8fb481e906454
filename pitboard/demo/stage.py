"""The demo's world: two weeks of history, six live agents and a plan that fills."""

import os
import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

from pitboard.alerts.attention import Attention
from pitboard.board import actions
from pitboard.control.rotation import records
from pitboard.demo import script
from pitboard.demo.actor import Actor
from pitboard.demo.log import Rollout, Transcript
from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose
from pitboard.ledger import spool
from pitboard.parsers.events import Reading
from pitboard.providers.hooks import Reason
from pitboard.providers.registry import DEFAULT, PROVIDERS
from pitboard.providers.setup import SetupRequest
from pitboard.support import background
from pitboard.support.config import Config
from pitboard.support.home import Home

MINUTE, HOUR, DAY = 60, 3600, 86_400
_WEIGHT_A_POINT = 5_000_000
_RESETS_IN = 125 * MINUTE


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
        windows = []
        for number, start in enumerate([*starts, self.start - 14 * HOUR, self.start - 5 * HOUR]):
            log, calls = self._open(script.EARLIER[number % 4], start), self.dice.randint(15, 130)
            log.work(start, start + calls * 30, calls)
            log.reply(start + calls * 30 + 9)
            windows.append(self.usage.copy())
            self.usage.clear()
        self._report_past_windows(windows)

    def _report_past_windows(self, windows: list[list[tuple[float, int]]]) -> None:
        """Each earlier session had a 5-hour window to itself, which closed before the next one opened."""
        readings = []
        for usage in windows:
            resets_at = min(usage[0][0] + 5 * HOUR, self.start + _RESETS_IN - 5 * HOUR)
            weights = accumulate(weight for _, weight in usage)
            points = {round(weight / _WEIGHT_A_POINT): at for (at, _), weight in zip(usage, weights, strict=True)}
            readings += [Reading(300, resets_at, percent, at) for percent, at in points.items()]
        spool.leave(self.home, str(self.folder / "claude"), "claude", readings=readings)

    def _ago(self, minutes: float) -> float:
        return self.start - minutes * MINUTE

    def _finish_task(self, log: Transcript, start: float, end: float, calls: int) -> None:
        """From and to so many minutes ago."""
        log.work(self._ago(start), self._ago(end), calls)
        log.reply(self._ago(end) + 9)

    def _api(self) -> Actor:
        ago, role = self._ago, script.API
        log = self._open(role, ago(128))
        explorer = log.launch(ago(127), "Explore", "Find every caller of retry")
        explorer.work(ago(127), ago(124), 11)
        explorer.reply(ago(123.5), "Four callers.")
        self._finish_task(log, 123, 119, 14)
        log.prompt(ago(117))
        self._finish_task(log, 117, 98, 58)
        log.prompt(ago(24))  # after a break that the cache did not outlast
        log.use_tool(ago(23.8), "Grep", cold=True, pattern="range.*attempts")
        self._finish_task(log, 23.8, 21, 9)
        log.prompt(ago(12))
        log.work(ago(12), ago(5), 12)
        log.list_tasks(ago(4.9), 2)
        for kind, task in (("reviewer", "Review the backoff change"), ("Explore", "Check the upload timeouts")):
            self.subagents.append(log.launch(ago(4) + len(self.subagents), kind, task))
            self.subagents[-1].work(ago(3), ago(0.3), 6)
        log.edit(ago(0.5), role.changes[0])
        log.use_tool(ago(0.1), "Bash", command=role.check)
        return Actor(self.home, log, "busy", self.start)

    def _rotated(self, old: Transcript, minutes: float, cause: str) -> Transcript:
        new, at = old.successor(), self._ago(minutes)
        old.finish_tool(at - 1)
        handoff = compose(
            Origin(old.session, str(old.path), DEFAULT.log.name, str(old.cwd), old.role.title), old.handoff()
        )
        link = old.session, new.session, at, cause, store.save(self.home, handoff)
        spool.leave(self.home, str(self.folder / "claude"), "claude", rotations=[link])
        new.inject(at, handoff.render().replace(str(self.folder), "~"))  # the same size in any folder
        return new

    def _web(self) -> Actor:
        ago = self._ago
        log = self._open(script.WEB, ago(75))
        log.work(ago(75), ago(46), 50)
        log = self._rotated(log, 45.5, "model_calls")
        self._finish_task(log, 45, 31, 26)
        log.prompt(ago(27))
        self._finish_task(log, 27, 19, 15)
        log = self._rotated(log, 18.5, "task_end")
        log.prompt(ago(13))
        log.work(ago(13), ago(4.4), 16)
        log.list_tasks(ago(4.2), 1)
        log.use_tool(ago(4), "Bash", command="npm install zod")
        wants = Attention(Reason.PERMISSION, ago(4), "allow Bash npm install zod?")
        return Actor(self.home, log, "waiting", self.start).has_waited(wants)

    def _docs(self) -> Actor:
        log = self._open(script.DOCS, self._ago(25))
        log.work(self._ago(25), self._ago(13), 20)
        wants = Attention(Reason.FINISHED, self._ago(12), log.turn.reply)
        log.reply(wants.since)
        return Actor(self.home, log, "idle", self.start).has_waited(wants)

    def _paging(self) -> Actor:
        log = self._open(script.PAGING, self._ago(18))
        log.work(self._ago(18), self._ago(1), 24)
        log.list_tasks(self.start - 40, 1)
        log.edit(self.start - 5, script.PAGING.changes[0])
        return Actor(self.home, log, "busy", self.start)

    def _bench(self) -> Actor:
        log = self._open(script.BENCH, self._ago(9))
        log.work(self._ago(9), self._ago(4), 7)
        log.use_tool(self._ago(3), "Bash", command="python -m suites --repeat 5")
        log.finish_tool(self._ago(2))
        return Actor(self.home, log, "busy", self.start).is_held(self._ago(2))

    def _report_plan(self) -> None:
        readings = []
        for at, weight in sorted(self.usage):
            self._weight += weight
            points = self._weight / _WEIGHT_A_POINT
            readings.append(Reading(300, self.start + _RESETS_IN, min(99, round(48 + points)), at))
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
    folders = {provider.home_variable: provider.name for provider in PROVIDERS.values()}
    folders |= {"PITBOARD_HOME": "pitboard", "XDG_DATA_HOME": "data"}
    # In tmux, moving an agent's work would start one of the user's real tools on it.
    with patch.dict(os.environ, {name: str(folder / inner) for name, inner in folders.items()}, TMUX=""):
        stage = Demo(folder, now)
        try:
            yield stage
        finally:
            for actor in stage.actors:
                actor.close()
            for rotation in records.every(stage.home):  # or its worker would outlive the folder
                if rotation.active:
                    actions.cancel(stage.home, rotation.session)
                    time.sleep(0.5)
