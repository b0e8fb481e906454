"""The demo's world: two weeks of history, an eventful night, six live agents and a plan that is paced."""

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
from pitboard.control import processes, tasks
from pitboard.control.pacing import accounts
from pitboard.control.pacing import records as pacing_records
from pitboard.control.pacing.decision import HoldReason
from pitboard.control.pacing.model import ceiling
from pitboard.control.rotation import records
from pitboard.demo import script
from pitboard.demo.actor import Actor
from pitboard.demo.log import READ_WEIGHT, PlanUse, Rollout, Transcript
from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose
from pitboard.ledger import spool
from pitboard.ledger.happenings import Happening, Kind
from pitboard.parsers.events import Reading
from pitboard.providers.hooks import Reason
from pitboard.providers.registry import DEFAULT, PROVIDERS
from pitboard.providers.setup import SetupRequest
from pitboard.support import background
from pitboard.support.config import Config, load_or_defaults
from pitboard.support.home import Home
from pitboard.usage.plan import PlanAccount
from pitboard.usage.weights import Scale

MINUTE = 60
HOUR = 3600
DAY = 86_400
_FIVE_HOURS = 300  # the plan's two windows, in minutes
_WEEK = 10_080
_WEIGHT_A_POINT = 330_000  # of the 5-hour window
_WINDOWS_A_WEEK = 8  # The weekly limit holds this many full 5-hour windows.
_DOLLARS_A_WEIGHT = 2e-6  # the price of a fresh token on Sonnet
_RESERVE = 0.1
_FIRST_PERCENT = 23  # before the live agents' calls
_FIRST_WEEKLY_PERCENT = 23
_RESETS_IN = 125 * MINUTE
_WEEK_RESETS_IN = 3.4 * DAY
_TICK_SECONDS = 0.5
_CHANCE_OF_CODEX_CALL = 0.06  # in one tick
_CHANCE_OF_SUBAGENT_CALL = 0.15
_CALLS_A_SUBAGENT = 9
_RUNAWAY_PAUSE = 23.5  # seconds between its calls


class Demo:
    def __init__(self, folder: Path, now: float) -> None:
        self.folder = folder
        self.start = now
        self.dice = random.Random(7)
        self.home = Home.find()
        self.usage: list[PlanUse] = []  # the calls that no plan reading covers yet
        self._weight = 0
        self._has_runaway_ended = False
        self._set_up_folders()
        self._write_past_sessions()
        self.subagents: list[Transcript] = []
        self.actors = [self._api(), self._web(), self._docs(), self._paging(), self._bench()]
        self.codex = Rollout(folder, script.SEARCH, self.dice, now - 14 * MINUTE)
        for calls_left in reversed(range(24)):
            self._call_codex(now - calls_left * 35)
        self._report_plan()

    def _set_up_folders(self) -> None:
        for role in (script.API, script.PAGING, script.WEB, script.DOCS, script.BENCH, script.SEARCH):
            (self.folder / role.folder / ".claude" / "agents").mkdir(parents=True)
            (self.folder / role.folder / "CLAUDE.md").write_text(f"Run `{role.check}` before you finish.\n")
            self._check_out(role)
        self.home.make()
        # The demo's past is too short for a fit, so its config gives the weight.
        Path(self.home.config_file).write_text(
            script.CONFIG.format(read_weight=READ_WEIGHT, reserve=_RESERVE), encoding="utf-8"
        )
        (self.folder / "api" / ".claude" / "agents" / "reviewer.md").write_text(script.CHECKLIST_AGENT)
        (self.folder / "codex").mkdir()
        for provider in (DEFAULT, PROVIDERS["codex"]):
            for plan in provider.setup.plan(self.home, Config(), SetupRequest()):
                provider.setup.apply(self.home, plan)
        background.note_ingest(self.home)

    def _check_out(self, role: script.Role) -> None:
        """Write as much of a git checkout as Pitboard reads."""
        git = self.folder / role.project / ".git"
        if role.worktree:
            git = git / "worktrees" / role.worktree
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

    def _write_past_sessions(self) -> None:
        starts = [self.start - day * DAY - self.dice.uniform(0, 5) * HOUR for day in range(13, 1, -1)]
        windows = []
        for number, start in enumerate(starts):
            log = self._open(script.EARLIER[number % len(script.EARLIER)], start)
            calls = self.dice.randint(15, 130)
            log.work(start, start + calls * 30, calls)
            log.reply(start + calls * 30 + 9)
            windows.append(self.usage.copy())
            self.usage.clear()
        self._write_the_night()
        self._report_past_windows([*windows, self.usage.copy()])
        self.usage.clear()

    def _write_the_night(self) -> None:
        """Write the past day, for the timeline: a long wait, a hold, a death and a limit, among finished tasks."""
        ago = self._ago
        limits, dark_mode, storage, tutorial = script.EARLIER
        log = self._open(dark_mode, ago(640))
        log.work(ago(640), ago(622), calls=34)
        log.use_tool(ago(621), "Bash", command="npm install color2k")
        seen = [
            Happening(ago(620.9), log.session, "", Kind.NEEDS_YOU, Reason.PERMISSION),
            Happening(ago(579), log.session, "", Kind.WENT_ON),
        ]
        self._finish_task(log, start=578, end=570, calls=18)
        log = self._open(storage, ago(560))
        log.work(ago(560), ago(520), calls=70)
        seen.append(Happening(ago(519.9), log.session, "", Kind.HELD, HoldReason.PACE, "so that the 5h window lasts"))
        seen.append(Happening(ago(495), log.session, "", Kind.RELEASED))
        self._finish_task(log, start=494, end=470, calls=45)
        log = self._open(tutorial, ago(450))
        log.work(ago(450), ago(438), calls=22)
        seen.append(Happening(ago(437), log.session, "", Kind.DIED))
        log = self._open(limits, ago(420))
        log.work(ago(420), ago(385), calls=60)
        log.meet_limit(ago(384), resets_at=ago(340))
        log.prompt(ago(338))
        log.reply(ago(337))
        spool.leave(self.home, "", "", happenings=seen)

    def _report_past_windows(self, windows: list[list[PlanUse]]) -> None:
        """Leave plan readings that give each past session a 5-hour window of its own, closed before the next opens."""
        readings = []
        for usage in windows:
            resets_at = min(usage[0].at + 5 * HOUR, self.start + _RESETS_IN - 5 * HOUR)
            weights = accumulate(use.weight for use in usage)
            points = {round(weight / _WEIGHT_A_POINT): use.at for use, weight in zip(usage, weights, strict=True)}
            readings += [Reading(_FIVE_HOURS, resets_at, percent, at) for percent, at in points.items()]
        spool.leave(self.home, str(self.folder / "claude"), "claude", readings=readings)

    def _ago(self, minutes: float) -> float:
        return self.start - minutes * MINUTE

    def _finish_task(self, log: Transcript, start: float, end: float, calls: int) -> None:
        """Write the calls and the reply of a task that ran from `start` to `end` minutes ago."""
        log.work(self._ago(start), self._ago(end), calls)
        log.reply(self._ago(end) + 9)

    def _api(self) -> Actor:
        ago = self._ago
        role = script.API
        log = self._open(role, ago(128))
        explorer = log.launch(ago(127), "Explore", "Find every caller of retry")
        explorer.work(ago(127), ago(124), calls=11)
        explorer.reply(ago(123.5), "Four callers.")
        self._finish_task(log, start=123, end=119, calls=14)
        log.prompt(ago(117))
        self._finish_task(log, start=117, end=98, calls=58)
        log.prompt(ago(24))  # The cache did not outlast this break.
        log.use_tool(ago(23.8), "Grep", cold=True, pattern="range.*attempts")
        self._finish_task(log, start=23.8, end=21, calls=9)
        log.prompt(ago(12))
        log.work(ago(12), ago(5), calls=12)
        log.list_tasks(ago(4.9), done=2)
        for kind, task in (("reviewer", "Review the backoff change"), ("Explore", "Check the upload timeouts")):
            self.subagents.append(log.launch(ago(4) + len(self.subagents), kind, task))
            self.subagents[-1].work(ago(3), ago(0.3), calls=6)
        log.edit(ago(0.5), role.changes[0])
        log.use_tool(ago(0.1), "Bash", command=role.check)
        return Actor(self.home, log, "busy", self.start)

    def _rotated(self, old: Transcript, minutes: float, cause: str) -> Transcript:
        """Record a rotation so many minutes ago, and return the new session's transcript."""
        new = old.successor()
        at = self._ago(minutes)
        old.finish_tool(at - 1)
        origin = Origin(old.session, str(old.path), DEFAULT.log.name, str(old.cwd), old.role.title)
        handoff = compose(origin, old.handoff())
        link = old.session, new.session, at, cause, store.save(self.home, handoff)
        spool.leave(self.home, str(self.folder / "claude"), "claude", rotations=[link])
        # Without the folder's path, the handoff has the same size wherever the demo runs.
        new.inject(at, handoff.render().replace(str(self.folder), "~"))
        return new

    def _web(self) -> Actor:
        ago = self._ago
        log = self._open(script.WEB, ago(75))
        log.work(ago(75), ago(46), calls=50)
        log = self._rotated(log, 45.5, "model_calls")
        self._finish_task(log, start=45, end=31, calls=26)
        log.prompt(ago(27))
        self._finish_task(log, start=27, end=19, calls=15)
        log = self._rotated(log, 18.5, "task_end")
        log.prompt(ago(13))
        log.work(ago(13), ago(4.4), calls=16)
        log.list_tasks(ago(4.2), done=1)
        log.use_tool(ago(4), "Bash", command="npm install zod")
        wants = Attention(Reason.PERMISSION, ago(4), "allow Bash npm install zod?")
        actor = Actor(self.home, log, "waiting", self.start)
        actor.start_waiting(wants)
        return actor

    def _docs(self) -> Actor:
        log = self._open(script.DOCS, self._ago(25))
        log.work(self._ago(25), self._ago(14), calls=20)
        log.run(self._ago(13.5), script.DOCS.check, "48 passed")
        log.run(self._ago(13), "git commit -am 'Write the upgrade guide'", "[main 4f2a9c1] Write the upgrade guide")
        wants = Attention(Reason.FINISHED, self._ago(12), log.turn.reply)
        log.reply(wants.since)
        actor = Actor(self.home, log, "idle", self.start)
        actor.start_waiting(wants)
        return actor

    def _paging(self) -> Actor:
        log = self._open(script.PAGING, self._ago(18))
        log.work(self._ago(18), self._ago(1), calls=24)
        log.list_tasks(self.start - 40, done=1)
        log.edit(self.start - 5, script.PAGING.changes[0])
        return Actor(self.home, log, "busy", self.start)

    def _bench(self) -> Actor:
        """Return an agent whose subagent has run away, and whose task is held at its budget."""
        ago = self._ago
        first_call = len(self.usage)
        log = self._open(script.BENCH, ago(96))
        log.work(ago(96), ago(92), calls=7)
        self.runaway = log.launch(ago(91), "Explore", "Find when each suite slowed", growth=1700)
        while sum(use.weight for use in self.usage[first_call:]) < Config().budget.task_percent * _WEIGHT_A_POINT:
            self.runaway.use_any_tool(ago(91) + (self.runaway.calls + 1) * _RUNAWAY_PAUSE)
        held_at = self.usage[-1].at + 1
        self.runaway.finish_tool(held_at)
        weights = [use.weight for use in self.usage[first_call:]]
        part = sum(weights[log.calls :]) / sum(weights)
        task = tasks.Task(
            began_at=ago(96),
            threads={"": tasks.Spent(fresh=sum(weights) * _DOLLARS_A_WEIGHT)},
            spent_at=held_at,
            words=f"task has used ~{sum(weights) / _WEIGHT_A_POINT:.0f}% of the 5h window",
            spender=f"{part:.0%} of it in Explore ({self.runaway.calls} calls)",
        )
        actor = Actor(self.home, log, "busy", self.start)
        tasks.update(self.home, log.session, lambda _: task)
        actor.hold(HoldReason.TASK, since=held_at, until=self.start + DAY)
        return actor

    def _tell_pacing(self, provider: str, readings: list[Reading]) -> None:
        """Give the rules of pacing the latest readings, as an agent's hooks would."""
        key = PlanAccount(provider).key
        account = accounts.load(self.home, key)
        for reading in readings:
            account = account.after_reading(reading)
        points = 1 / (_WEIGHT_A_POINT * _DOLLARS_A_WEIGHT)
        scales = Scale(_FIVE_HOURS, points), Scale(_WEEK, points / _WINDOWS_A_WEEK)
        pacing_records.ACCOUNTS.save(self.home, key, account.with_scales(scales))

    def _call_codex(self, at: float) -> None:
        self.codex.call(at)
        reading = Reading(_FIVE_HOURS, self.codex.resets_at, self.codex.percent, at)
        self._tell_pacing("codex", [reading])

    def _report_plan(self) -> None:
        """Leave a reading of both windows for each call since the last report."""
        readings = []
        for at, weight in sorted(self.usage):
            self._weight += weight
            points = self._weight / _WEIGHT_A_POINT
            percent = min(99, round(_FIRST_PERCENT + points))
            weekly_percent = min(99, round(_FIRST_WEEKLY_PERCENT + points / _WINDOWS_A_WEEK))
            readings.append(Reading(_FIVE_HOURS, self.start + _RESETS_IN, percent, at))
            readings.append(Reading(_WEEK, self.start + _WEEK_RESETS_IN, weekly_percent, at))
        self.usage.clear()
        if readings:
            spool.leave(self.home, str(self.folder / "claude"), "claude", readings=readings)
            self._tell_pacing("claude", readings[-2:])

    def _keep_the_reserve(self, now: float) -> None:
        plan = load_or_defaults(self.home.config_file).plan
        if plan.reserve and _FIRST_PERCENT + self._weight / _WEIGHT_A_POINT >= ceiling(plan):
            for actor in self.actors:
                if actor.can_go_on:
                    actor.hold(HoldReason.RESERVE, since=now, until=self.start + _RESETS_IN)

    def advance(self, now: float) -> None:
        """Let every agent do what is due."""
        self._keep_the_reserve(now)
        for actor in self.actors:
            actor.advance(now)
        if self.actors[-1].can_go_on and not self._has_runaway_ended:
            self.runaway.reply(now, "Only the parser has slowed.")
            self._has_runaway_ended = True
        if self.dice.random() < _CHANCE_OF_CODEX_CALL and not processes.choices(self.home, self.codex.session).held_at:
            self._call_codex(now)
        if self.subagents and self.dice.random() < _CHANCE_OF_SUBAGENT_CALL:
            if self.subagents[0].calls < _CALLS_A_SUBAGENT:
                self.subagents[0].use_any_tool(now)
            else:
                self.subagents.pop(0).reply(now, "Nothing to report.")
        self._report_plan()

    @contextmanager
    def playing(self) -> Iterator[None]:
        """Let the agents work in real time, on a thread of their own."""
        over = threading.Event()

        def play() -> None:
            while not over.wait(_TICK_SECONDS):
                self.advance(time.time())

        thread = threading.Thread(target=play, daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


@contextmanager
def staged(folder: Path, now: float) -> Iterator[Demo]:
    """Set the demo up in a folder. Until it ends, this process and its children see only the demo's folders."""
    folders = {provider.home_variable: provider.name for provider in PROVIDERS.values()}
    folders |= {"PITBOARD_HOME": "pitboard", "XDG_DATA_HOME": "data"}
    environment = {variable: str(folder / name) for variable, name in folders.items()}
    # In tmux, moving an agent's work would start one of the user's real tools on it.
    environment["TMUX"] = ""
    with patch.dict(os.environ, environment):
        stage = Demo(folder, now)
        try:
            yield stage
        finally:
            for actor in stage.actors:
                actor.close()
            # The worker of an unfinished rotation would outlive the folder.
            for rotation in records.every(stage.home):
                if rotation.active:
                    actions.cancel(stage.home, rotation.session)
                    time.sleep(0.5)
