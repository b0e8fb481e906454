"""Building the board from the ledger, the registries and the rotations under way."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from pitboard.alerts import attention
from pitboard.alerts.attention import Attention
from pitboard.board import registry, sessions
from pitboard.board.guard_notes import annotate
from pitboard.board.meters import Meters
from pitboard.board.model import ENDED, IDLE, AgentView, Board, Burn, Limit, TaskUse
from pitboard.board.outlook import with_outlook, with_paced_agents
from pitboard.board.pacing_status import allowing_for_holds, with_pacing
from pitboard.board.products import KnownProducts, has_finished
from pitboard.board.receipts import Receipts
from pitboard.board.rotation_status import with_rotation
from pitboard.board.sessions import Condition, KnownFacts
from pitboard.board.subagents import with_subagents
from pitboard.board.task_use import task_use
from pitboard.board.waiting import (
    GONE_SECONDS,
    SILENT_SECONDS,
    activity_with_subagents,
    attention_of,
    death_of,
    may_have_died,
)
from pitboard.control import processes
from pitboard.control.rotation import records
from pitboard.control.rotation.state import Rotation
from pitboard.ledger import plan_weights
from pitboard.ledger.fixed_start import compaction_point
from pitboard.ledger.logs.sources import unread_folders, worth_naming
from pitboard.ledger.read import queries
from pitboard.ledger.read.changes import CallFollower, RunningSpend
from pitboard.ledger.read.queries import Scope, SessionRow
from pitboard.ledger.read.rotations import Link
from pitboard.ledger.workspace import Workspace
from pitboard.parsers.events import Activity
from pitboard.providers.interface import Ability, RunningSession
from pitboard.providers.registry import PROVIDERS, model_label
from pitboard.support.masking import masked_line
from pitboard.support.text import one_line
from pitboard.usage.budgets import assess
from pitboard.usage.plan import PlanAccount, PlanMeter

_UNREGISTERED_SECONDS = 120  # a session that is still writing is alive, whatever the registry lacks
_LAST_LINES_SECONDS = 30  # for which a session's log may still grow after it was last seen in the registry
_REUSE_PER_SECOND = 100  # looking at every agent afresh may take 1% of a core
_LONGEST_REUSE = 5  # seconds
_DAY_MINUTES = 1440


class _Surroundings(NamedTuple):
    """What all the agents of one board share."""

    now: float
    replaced: dict[str, str]  # the session that took each one's place
    rotations: dict[str, Rotation]  # by session
    burns: dict[str, Burn]  # by session
    weight_per_hour: dict[PlanAccount, float]
    meters: list[PlanMeter]
    limits: tuple[Limit, ...]


class Snapshots:
    """Keeps what has not changed between one board and the next."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.spend, self._calls = RunningSpend(workspace.prices), CallFollower()
        self.meters = Meters(workspace, self.spend)
        self._facts = KnownFacts(workspace)
        self._products = KnownProducts()
        self._receipts = Receipts(workspace, self.meters)
        self._seen_running: dict[str, float] = {}
        self._views: dict[str, tuple[object, AgentView]] = {}  # each with what it was made from
        self._reusable_until = 0.0
        self._only_ledger_changed = False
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
        """Let the next board keep the registries, and the views of agents whose sessions have not changed."""
        self._only_ledger_changed = True

    def board(self, ended: int = 0, sought: str = "", provider: str | None = None) -> Board:
        """Build the board.

        It lists up to `ended` sessions that are over (all, if negative), and as many more that `sought` names.
        """
        with self.workspace.one_view():
            changes = self._calls.take(self.workspace.ledger)
            self.spend.advance(changes)
            self._facts.advance(changes)
            afresh = not self._only_ledger_changed or time.monotonic() >= self._reusable_until
            self._only_ledger_changed = False
            began = time.thread_time()
            board = self._board(ended, sought, afresh)
            if afresh:
                self.spend.forget_unasked()
                took = time.thread_time() - began
                self._reusable_until = time.monotonic() + min(_LONGEST_REUSE, took * _REUSE_PER_SECOND)
            if provider:
                board = self._of_provider(board, provider)
            board = allowing_for_holds(self._with_other_agents(board))
            return board if self.workspace.detached else with_outlook(self.workspace.home, board)

    def _with_other_agents(self, board: Board) -> Board:
        """Add the agents of other machines, where a subclass knows any."""
        return board

    def _of_provider(self, board: Board, provider: str) -> Board:
        rows = queries.sessions(self.workspace.ledger, active_since=board.now - GONE_SECONDS)
        burns = self.meters.burns(board.now)
        return board._replace(
            agents=tuple(view for view in board.agents if view.provider == provider),
            meters=tuple(meter for meter in board.meters if meter.provider == provider),
            other_meters=tuple(meter for meter in board.other_meters if meter.provider == provider),
            limits=tuple(limit for limit in board.limits if limit.provider == provider),
            burn=total_burn([burns[row.id] for row in rows if row.provider == provider and row.id in burns]),
        )

    def _board(self, ended: int, sought: str, afresh: bool) -> Board:
        workspace, now = self.workspace, self.workspace.clock()
        if afresh:
            self._look_at_processes(now)
        around = self._surroundings(now)
        named = {row.id: row for row in self._named(sought, ended)}
        rows = {row.id: row for row in self._rows(ended, now)} | named
        agents, over = [], 0
        for logged in rows.values():
            row = self._with_subagents(logged, now)
            here = self._registered.running.get(row.id)
            condition = sessions.state_of(row, here, self._is_known_gone(row, now), now)
            death = self._death(row, now) if condition.state is ENDED else None
            if condition.state is ENDED and not death and row.id not in self._held:
                over += 1
                if 0 <= ended < over and row.id not in named:
                    continue
            view = self._kept_view(row, here, condition, around)
            if death:
                view = view._replace(attention=death)
            agents.append(self._with_plan_share(view, around.meters, around.weight_per_hour))
        self._facts.keep_only(agent.id for agent in agents)
        agents.sort(key=lambda view: (1, -view.last_at) if view.state == ENDED else (0, view.started, view.key))
        health = queries.health(workspace.ledger)
        board = Board(
            now=now,
            config=workspace.config,
            agents=tuple(agents),
            meters=tuple(around.meters),
            other_meters=tuple(self.meters.other_meters(now)),
            limits=around.limits,
            burn=total_burn(list(around.burns.values())),
            notices=(*workspace.stoppages(), *health.notes(), *self._missing),
            saved_usd=self._receipts.usd_without_plan(),
            skipped_lines=health.skipped_lines,
            scan=0 if workspace.is_partial else None,
            looked_in=self._looked_in,
            has_history=queries.has_history(workspace.ledger),
            needs_setup=not workspace.detached and bool(self._set_up) and not any(self._set_up.values()),
        )
        board = with_paced_agents(with_pacing(workspace, annotate(workspace, board)))
        self._products.keep_only(agent.id for agent in agents)
        return board._replace(agents=tuple(self._with_work(agent, rows[agent.id], now) for agent in board.agents))

    def _with_work(self, agent: AgentView, row: SessionRow, now: float) -> AgentView:
        """Add the agent's running subagents, or what it produced if it has finished."""
        if agent.state is ENDED:
            return agent
        ledger, facts = self.workspace.ledger, self._facts.of(row)
        if has_finished(agent, row, facts):
            return agent._replace(product=self._products.of(ledger, row, facts))
        return with_subagents(agent, facts, ledger, self.spend, self.meters.weights_of(row), now)

    def _surroundings(self, now: float) -> _Surroundings:
        workspace, running = self.workspace, self._registered.running
        replaced = {old: new for old, new in queries.successors(workspace.ledger).items() if old not in running}
        under_way = {} if workspace.detached else {r.session: r.as_of(now) for r in records.every(workspace.home)}
        burns = self.meters.burns(now)
        self.meters.refit(now)
        weight_per_hour: dict[PlanAccount, float] = defaultdict(float)
        for row in queries.sessions(workspace.ledger, active_since=now - GONE_SECONDS):
            if row.id in burns and (weights := self.meters.weights_of(row)):
                weight_per_hour[self.meters.account(row)] += weights.of(burns[row.id])
        self._receipts.refresh(now)
        meters = [self._receipts.on_meter(meter) for meter in self.meters.meters(now, weight_per_hour)]
        return _Surroundings(now, replaced, under_way, burns, weight_per_hour, meters, tuple(self.meters.limits(now)))

    def _with_plan_share(
        self, view: AgentView, meters: Iterable[PlanMeter], weight_per_hour: dict[PlanAccount, float]
    ) -> AgentView:
        """Give the agent its part of the rate of its account's shortest window, in proportion to weight."""
        owner = PlanAccount(view.provider, view.account)
        weights = self.meters.weights(owner)
        if not weights or plan_weights.is_paid_by_key(self.workspace.home, view.id):
            return view
        own = weights.of(view.burn)
        short = (each for each in meters if (each.provider, each.account) == owner and each.minutes <= _DAY_MINUTES)
        meter = next(short, None)
        share = None
        if meter and meter.local_per_hour is not None and weight_per_hour.get(owner):
            share = meter.local_per_hour * own / weight_per_hour[owner]
        return view._replace(weight_per_hour=own, plan_per_hour=share)

    def _with_subagents(self, row: SessionRow, now: float) -> SessionRow:
        """Count a session whose turn has ended as working while one of its subagents works."""
        if row.activity != Activity.IDLE or now - (row.last_at or 0) >= SILENT_SECONDS:
            return row
        subagent_at = max((each.last_at for each in self._facts.of(row).subagents), default=0)
        return row._replace(activity=activity_with_subagents(row.activity, subagent_at, now))

    def _is_known_gone(self, row: SessionRow, now: float) -> bool:
        if row.id in self._registered.left_behind or row.id in self._maybe_dead or self._left_registry(row, now):
            return True
        record = self._records.get(row.id)
        return record is not None and record.has_exited(row.last_at or 0)

    def _kept_view(
        self, row: SessionRow, here: RunningSession | None, condition: Condition, around: _Surroundings
    ) -> AgentView:
        """Return the agent's view, which is built again only if something that it is made from has changed."""
        own = _sessions_of_agent(row.id, self._facts.of(row).links, around.replaced)
        burn = total_burn([around.burns[session] for session in own if session in around.burns])
        spent_meters = [meter.percent >= 100 for meter in around.meters]
        weights = self.meters.weights_of(row)
        basis = row, condition, own, burn, around.rotations, around.limits, spent_meters, weights
        known_basis, view = self._views.get(row.id, (None, None))
        if not view or known_basis != basis:
            is_set_up = self._set_up.get(row.root, False)
            view = self._view(row, here, condition, own, burn, around.now)
            view = with_rotation(
                self.workspace, view, row, here, around.rotations, around.meters, around.limits, is_set_up, around.now
            )
            self._views[row.id] = basis, view
        return view

    def _look_at_processes(self, now: float) -> None:
        home = self.workspace.home
        self._registered, self._views = registry.read(self.homes, now), {}
        self._seen_running = {key: at for key, at in self._seen_running.items() if now - at < GONE_SECONDS}
        self._seen_running |= dict.fromkeys(self._registered.homes, now)
        self._held: set[str] = set()
        self._records: dict[str, attention.AttentionRecord] = {}
        self._maybe_dead = {key for key, entry in self._registered.left_behind.items() if entry.state}
        if not self.workspace.detached:
            self._held = set(processes.held_by_hand(home))
            self._records = {record.session: record for record in attention.every(home)}
            self._maybe_dead |= {session for session, record in self._records.items() if may_have_died(record)}

    def _death(self, row: SessionRow, now: float) -> Attention | None:
        if row.id not in self._maybe_dead:
            return None
        record, left_behind = attention.load(self.workspace.home, row.id), self._registered.left_behind.get(row.id)
        return death_of(record, left_behind, row.last_at or 0, row.activity, now)

    def _left_registry(self, row: SessionRow, now: float) -> bool:
        last_at, folder = row.last_at or 0, PROVIDERS[row.provider].registry_folder
        if row.id in self._seen_running:
            return last_at < self._seen_running[row.id] + _LAST_LINES_SECONDS
        if not folder or not os.path.isdir(os.path.join(row.root, folder)):
            return False
        has_ended_turn = row.activity in (Activity.IDLE, Activity.ASKED_IN_REPLY)
        return has_ended_turn or now - last_at > _UNREGISTERED_SECONDS

    def _rows(self, ended: int, now: float) -> list[SessionRow]:
        """Return the last session of each agent that may show, the latest first."""
        ledger = self.workspace.ledger
        found = queries.latest_of_each_agent(ledger, active_since=now - GONE_SECONDS)
        if ended:
            found += queries.latest_of_each_agent(ledger, most=ended + len(found) if ended > 0 else -1)
        rows = {row.id: row for row in found if row.provider in PROVIDERS}
        for session in (self._registered.running.keys() | self._maybe_dead | self._held) - rows.keys():
            row = queries.session(ledger, session)
            if row and row.last_at and row.provider in PROVIDERS:
                rows[session] = row
            elif session in self._registered.homes:
                stand_in = self._stand_in(session, now)
                rows[session] = stand_in._replace(window=row.window, effort=row.effort) if row else stand_in
        return sorted(rows.values(), key=lambda row: -(row.last_at or 0))

    def _stand_in(self, session: str, now: float) -> SessionRow:
        """Return a row for a session that runs and has no log yet."""
        (provider, root), entry = self._registered.homes[session], self._registered.running[session]
        started, last_at = entry.process.started or now, entry.updated or now
        return SessionRow(session, provider, root, revision=-1, cwd=entry.cwd, started=started, last_at=last_at)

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
        condition: Condition,
        own: tuple[str, ...],
        burn: Burn,
        now: float,
    ) -> AgentView:
        workspace, facts = self.workspace, self._facts.of(row)
        registered_name = ""
        if here and (here.name_is_chosen or not facts.title):
            registered_name = masked_line(here.name)
        is_over = condition.state is ENDED
        is_busy = condition.state not in (IDLE, ENDED)
        may_be_busy = is_busy or (condition.state is IDLE and condition.is_guess)
        subagents = sum(now - each.last_at < SILENT_SECONDS for each in facts.subagents)
        window, window_is_guess = sessions.window_of(workspace, row, facts)
        record = attention.load(workspace.home, row.id)
        wants = None
        if not is_over:
            wants = attention_of(record, here, row.last_at or 0, row.activity, facts.ending, facts.tool)
        spend = self.spend.total(workspace.ledger, Scope(sessions=own))
        point = compaction_point(workspace.home, row.provider, row.root, row.id, window, facts.usage.context)
        usage = facts.usage._replace(compacts_at=point)
        weights = self.meters.weights_of(row)
        task = TaskUse()
        if not is_over:
            in_task = self.spend.total(workspace.ledger, Scope(since=facts.task_began_at, sessions=own))
            task = task_use(workspace, row.id, in_task, weights)
        return AgentView(
            id=row.id,
            key=own[0],
            provider=row.provider,
            account=self.meters.account(row).name,
            project=one_line(row.project, 60),
            title=registered_name or facts.title or ("untitled" if facts.trend else "new session"),
            cwd=row.cwd or "",
            state=condition.state,
            state_is_guess=condition.is_guess,
            started=facts.started,
            last_at=row.last_at or 0,
            usage=usage,
            budget_status=assess(usage, workspace.config, workspace.prices, weights),
            model=one_line(model_label(facts.usage.model), 40) if facts.usage.model else "",
            effort=one_line(facts.usage.effort or row.effort or "", 12),
            window=window,
            window_is_guess=window_is_guess,
            trend=facts.trend,
            compacted=bool(row.epoch) and facts.usage.context is None,
            burn=burn,
            plan_per_hour=None,
            tool=facts.tool if is_busy else "",
            subagents=subagents if may_be_busy else 0,
            links=facts.links,
            revision=row.revision,
            task=task,
            tasks=facts.tasks,
            latest_tools=facts.latest_tools,
            attention=wants,
            snoozed_until=record.snoozed_until if record.snoozed_until > now else None,
            snooze_ended_at=record.snoozed_until if record.snoozed_until <= now else 0,
            pid=here.process.pid if here and not here.process.is_remote else record.pid,
            terminal=record.terminal,
            branch=one_line(("" if is_over else facts.checkout.branch) or row.named_branch, 100),
            cost=spend.cost_usd,
            cost_is_estimate=bool(spend.estimated_calls),
            uncounted_calls=spend.uncounted_calls,
        )


def _sessions_of_agent(session: str, chain: Sequence[Link], replaced: dict[str, str]) -> tuple[str, ...]:
    """Return the sessions that count for this agent and for no other, the oldest first."""
    own = [session]
    for link in reversed(chain):
        if link.in_place:
            continue
        if replaced.get(link.old) != link.new or link.old in own:
            break
        own.append(link.old)
    return tuple(reversed(own))


def total_burn(burns: list[Burn]) -> Burn:
    dollars, tokens, estimated, unpriced, fresh, cached = zip(Burn(), *burns, strict=True)
    return Burn(sum(dollars), sum(tokens), any(estimated), any(unpriced), sum(fresh), sum(cached))
