"""Building the board from the ledger, the registries and the rotations under way."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice

from pitboard.alerts import attention
from pitboard.board import sessions
from pitboard.board.control_status import with_control
from pitboard.board.guard_notes import annotate
from pitboard.board.meters import Meters
from pitboard.board.model import ENDED, IDLE, AgentState, AgentView, Board, Burn
from pitboard.board.pacing_status import with_pacing
from pitboard.board.sessions import KnownFacts
from pitboard.board.waiting import GONE_SECONDS, SILENT_SECONDS, attention_of
from pitboard.control.rotation import records
from pitboard.ledger import queries
from pitboard.ledger.changes import CallFollower, RunningSpend
from pitboard.ledger.queries import Scope, SessionRow
from pitboard.ledger.sources import unread_folders, worth_naming
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Activity
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import PROVIDERS, model_label
from pitboard.support.masking import mask
from pitboard.support.text import one_line
from pitboard.usage.budgets import assess
from pitboard.usage.plan import PlanAccount, PlanMeter

_UNREGISTERED_SECONDS = 120  # a session that is still writing is alive, whatever the registry lacks
_REUSE_PER_SECOND, _LONGEST_REUSE = 100, 5  # looking at every agent afresh may take 1% of a core


class Snapshots:
    """Keeps what has not changed between one board and the next."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.spend, self._calls = RunningSpend(workspace.prices), CallFollower()
        self.meters = Meters(workspace, self.spend)
        self._facts = KnownFacts(workspace)
        self._seen_running: dict[str, float] = {}
        self._views: dict[str, tuple[object, AgentView]] = {}  # each with what it was made from
        self._reusable_until, self._only_ledger_changed = 0.0, False
        self.homes = {(s.format, s.root) for s in workspace.sources if s.format}
        self.recheck()

    def recheck(self) -> None:
        """Look again at what seldom changes."""
        self._facts.keep_only(())
        self._reusable_until = 0
        self._missing = [] if self.workspace.detached else unread_folders(self.workspace.config)
        self._looked_in = tuple(source.path for source in worth_naming(self.workspace.sources))
        self._set_up = {
            root: PROVIDERS[provider].setup.is_installed(root)
            for provider, root in self.homes
            if PROVIDERS[provider].can(Ability.ROTATE) and os.path.isdir(root)
        }

    def expect_only_ledger_changes(self) -> None:
        """The next board may then keep the registries, and the views of agents whose sessions have not changed."""
        self._only_ledger_changed = True

    def board(self, ended: int = 0, sought: str = "", provider: str | None = None) -> Board:
        """With up to `ended` sessions that are over (all, if negative), and as many more that `sought` names."""
        with self.workspace.one_view():
            changes = self._calls.take(self.workspace.ledger)
            self.spend.advance(changes)
            self._facts.advance(changes)
            afresh = not self._only_ledger_changed or time.monotonic() >= self._reusable_until
            self._only_ledger_changed, began = False, time.thread_time()
            board = self._board(ended, sought, afresh)
            if afresh:
                self.spend.forget_unasked()
                took = time.thread_time() - began
                self._reusable_until = time.monotonic() + min(_LONGEST_REUSE, took * _REUSE_PER_SECOND)
            return self._of_provider(board, provider) if provider else board

    def _of_provider(self, board: Board, provider: str) -> Board:
        rows = queries.sessions(self.workspace.ledger, active_since=board.now - GONE_SECONDS)
        burns = self.meters.burns(board.now)
        return board._replace(
            agents=tuple(view for view in board.agents if view.provider == provider),
            meters=tuple(meter for meter in board.meters if meter.provider == provider),
            limits=tuple(limit for limit in board.limits if limit.provider == provider),
            burn=total_burn([burns[row.id] for row in rows if row.provider == provider and row.id in burns]),
        )

    def _board(self, ended: int, sought: str, afresh: bool) -> Board:
        workspace, now = self.workspace, self.workspace.clock()
        if afresh:
            self._registry, self._views = self._registered(now), {}
        running, gone, unborn = self._registry
        rotations = {} if workspace.detached else {r.session: r.as_of(now) for r in records.every(workspace.home)}
        burns = self.meters.burns(now)
        rows = self._rows(running, unborn, ended, now)
        named = {row.id: row for row in self._named(sought, ended)}
        rows = list(({row.id: row for row in rows} | named).values())
        by_account: dict[PlanAccount, float] = defaultdict(float)
        for row in queries.sessions(workspace.ledger, active_since=now - GONE_SECONDS):
            by_account[self.meters.account(row)] += burns.get(row.id, Burn()).dollars
        meters, limits = self.meters.meters(now, by_account), tuple(self.meters.limits(now))
        agents, over = [], 0
        for row in rows:
            known_gone = row.id in gone or self._left_registry(row, now)
            condition = sessions.state_of(row, running.get(row.id), known_gone, now)
            over += condition[0] == ENDED
            if condition[0] != ENDED or ended < 0 or over <= ended or row.id in named:
                here, set_up = running.get(row.id), self._set_up.get(row.root, False)
                basis = row, condition, burns.get(row.id), rotations, limits, [m.percent >= 100 for m in meters]
                known, view = self._views.get(row.id, (None, None))
                if not view or known != basis:
                    view = self._view(row, here, condition, burns, now)
                    view = with_control(workspace, view, row, here, rotations, meters, limits, set_up, now)
                    self._views[row.id] = basis, view
                share = plan_share(view, meters, by_account)
                agents.append(view if share is None else view._replace(plan_per_hour=share))
        self._facts.keep_only(agent.id for agent in agents)
        agents.sort(key=lambda view: (1, -view.last_at) if view.state == ENDED else (0, view.started, view.key))
        health = queries.health(workspace.ledger)
        board = Board(
            now=now,
            config=workspace.config,
            agents=tuple(agents),
            meters=tuple(meters),
            limits=limits,
            burn=total_burn(list(burns.values())),
            notices=(*workspace.stoppages(), *health.notes(), *self._missing),
            skipped_lines=health.skipped_lines,
            looked_in=self._looked_in,
            has_history=queries.has_history(workspace.ledger),
            needs_setup=not workspace.detached and bool(self._set_up) and not any(self._set_up.values()),
        )
        return with_pacing(workspace, annotate(workspace, board))

    def _registered(self, now: float) -> tuple[dict[str, RunningSession], set[str], dict[str, SessionRow]]:
        """Sessions that run; those whose process has died; and a stand-in row for each, until it has a log."""
        running, dead, unborn = {}, set(), {}
        for provider, root in self.homes:
            for found in PROVIDERS[provider].running(root):
                if found.process.is_running():
                    running[found.session] = found
                    self._seen_running[found.session] = now
                    unborn[found.session] = SessionRow(
                        id=found.session,
                        provider=provider,
                        root=root,
                        revision=-1,
                        cwd=found.cwd,
                        started=found.process.started or now,
                        last_at=found.updated or now,
                    )
                elif not found.process.is_remote:
                    dead.add(found.session)
                elif now - found.updated < GONE_SECONDS:
                    running.setdefault(found.session, found)
        self._seen_running = {key: at for key, at in self._seen_running.items() if now - at < GONE_SECONDS}
        return running, dead - running.keys(), unborn

    def _left_registry(self, row: SessionRow, now: float) -> bool:
        last_at, folder = row.last_at or 0, PROVIDERS[row.provider].registry_folder
        if row.id in self._seen_running:
            return last_at < self._seen_running[row.id] + 30
        if not folder or not os.path.isdir(os.path.join(row.root, folder)):
            return False
        return row.activity == Activity.IDLE or now - last_at > _UNREGISTERED_SECONDS

    def _rows(
        self, running: dict[str, RunningSession], unborn: dict[str, SessionRow], ended: int, now: float
    ) -> list[SessionRow]:
        """The last session of each agent that may show, latest first."""
        ledger = self.workspace.ledger
        found = queries.latest_of_each_agent(ledger, active_since=now - GONE_SECONDS)
        if ended:
            found += queries.latest_of_each_agent(ledger, most=ended + len(found) if ended > 0 else -1)
        rows = {row.id: row for row in found if row.provider in PROVIDERS}
        for session in running.keys() - rows.keys():
            row, stand_in = queries.session(ledger, session), unborn.get(session)
            if row and row.last_at:
                rows[session] = row
            elif stand_in:
                rows[session] = stand_in._replace(window=row.window, effort=row.effort) if row else stand_in
        return sorted(rows.values(), key=lambda row: -(row.last_at or 0))

    def _named(self, sought: str, most: int) -> Iterable[SessionRow]:
        if not (words := sought.casefold().split()):
            return ()
        rows = queries.latest_of_each_agent(self.workspace.ledger)
        texts = (
            (row, f"{row.id} {row.name} {row.cwd} {row.provider}".casefold())
            for row in rows
            if row.provider in PROVIDERS
        )
        return islice((row for row, text in texts if all(word in text for word in words)), most)

    def _view(
        self,
        row: SessionRow,
        here: RunningSession | None,
        condition: tuple[AgentState, bool],
        burns: dict[str, Burn],
        now: float,
    ) -> AgentView:
        workspace, facts = self.workspace, self._facts.of(row)
        chosen = here.name if here and (here.name_is_chosen or not facts.title) else ""
        own = [burns[key] for key in (row.id, *(link.old for link in facts.links)) if key in burns]
        busy = condition[0] not in (IDLE, ENDED)
        subagents = sum(now - at < SILENT_SECONDS for at in facts.subagent_times)
        window, window_is_guess = sessions.window_of(workspace, row, facts)
        record, over = attention.load(workspace.home, row.id), condition[0] is ENDED
        wants = None if over else attention_of(record, here, row.last_at or 0, row.activity, facts.ending, facts.tool)
        spend = self.spend.total(workspace.ledger, Scope(sessions=(row.id, *(link.old for link in facts.links))))
        return AgentView(
            id=row.id,
            key=facts.links[0].old if facts.links else row.id,
            provider=row.provider,
            account=self.meters.account(row).name,
            project=one_line(row.project, 60),
            title=one_line(mask(chosen), 100) or facts.title or ("untitled" if facts.trend else "new session"),
            cwd=row.cwd or "",
            state=condition[0],
            state_is_guess=condition[1],
            started=facts.started,
            last_at=row.last_at or 0,
            usage=facts.usage,
            budget_status=assess(facts.usage, workspace.config, workspace.prices),
            model=one_line(model_label(facts.usage.model), 40) if facts.usage.model else "",
            effort=one_line(facts.usage.effort or row.effort or "", 12),
            window=window,
            window_is_guess=window_is_guess,
            trend=facts.trend,
            compacted=bool(row.epoch) and facts.usage.context is None,
            burn=total_burn(own),
            plan_per_hour=None,
            tool=facts.tool if busy else "",
            subagents=subagents if busy or (condition == (IDLE, True)) else 0,
            links=facts.links,
            revision=row.revision,
            tasks=facts.tasks,
            latest_tools=facts.latest_tools,
            attention=wants,
            snoozed_until=record.snoozed_until if record.snoozed_until > now else None,
            snooze_ended_at=record.snoozed_until if record.snoozed_until <= now else 0,
            pid=here.process.pid if here and not here.process.is_remote else record.pid,
            terminal=record.terminal,
            branch=one_line(("" if over else facts.checkout.branch) or _logged_branch(row), 100),
            cost=spend.cost_usd,
            cost_is_estimate=bool(spend.estimated_calls),
        )


def total_burn(burns: list[Burn]) -> Burn:
    dollars, tokens, estimated, unpriced = zip(Burn(), *burns, strict=True)
    return Burn(sum(dollars), sum(tokens), any(estimated), any(unpriced))


def plan_share(view: AgentView, meters: list[PlanMeter], dollars_per_hour: dict[PlanAccount, float]) -> float | None:
    """Of the rate of its account's shortest window, in proportion to cost."""
    owner = PlanAccount(view.provider, view.account)
    meter = next(
        (meter for meter in meters if (meter.provider, meter.account) == owner and meter.minutes <= 1440), None
    )
    if not meter or meter.local_per_hour is None or not dollars_per_hour.get(owner):
        return None
    return meter.local_per_hour * view.burn.dollars / dollars_per_hour[owner]


def _logged_branch(row: SessionRow) -> str:
    """Claude Code logs HEAD where there is no branch, and even where there is no repository."""
    return row.branch if row.branch and row.branch != "HEAD" else ""
