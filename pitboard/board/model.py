"""A snapshot of the board. It holds values only, so any thread may keep or draw it."""

from enum import StrEnum
from typing import Any, NamedTuple

from pitboard.alerts.attention import Attention
from pitboard.board.waiting import Standing, standing_of
from pitboard.control.processes import OwnTaskBudget
from pitboard.control.rotation.methods import MethodChoice
from pitboard.control.rotation.state import Rotation
from pitboard.handoff.product import Product
from pitboard.ledger.read.rotations import Link
from pitboard.parsers.events import OtherReading
from pitboard.providers.hooks import AgentProcess, Reason
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.naming import agent_names
from pitboard.support.priority import Priority
from pitboard.terminals.address import TerminalAddress
from pitboard.usage.budgets import NEARLY_SPENT, BudgetStatus, ContextUsage, Severity, severity, worth
from pitboard.usage.model_names import is_among
from pitboard.usage.plan import PlanMeter
from pitboard.usage.spend import Spend


class AgentState(StrEnum):
    WORKING = "working"
    NEEDS_YOU = "needs you"
    IDLE = "idle"
    ENDED = "ended"


WORKING, NEEDS_YOU, IDLE, ENDED = AgentState.WORKING, AgentState.NEEDS_YOU, AgentState.IDLE, AgentState.ENDED


class Burn(NamedTuple):
    """What an agent and its subagents have lately used per hour."""

    dollars: float = 0
    tokens: float = 0
    estimated: bool = False
    unpriced: bool = False
    fresh: float = 0  # With `cached`, this gives the weight on a plan.
    cached: float = 0

    @classmethod
    def of(cls, spend: Spend, hours: float) -> "Burn":
        return cls(
            dollars=spend.cost.total / hours,
            tokens=spend.tokens / hours,
            estimated=bool(spend.estimated_calls),
            unpriced=spend.cost_is_partial,
            fresh=spend.fresh / hours,
            cached=spend.cached / hours,
        )

    @property
    def dollars_text(self) -> str:
        return "unpriced" if self.unpriced and not self.dollars else text.dollars(self.dollars, self.estimated) + "/h"


class TaskList(NamedTuple):
    """The agent's own list of what it has to do."""

    done: int
    open: tuple[str, ...]  # what is under way comes first

    @property
    def total(self) -> int:
        return self.done + len(self.open)


class FinishedTool(NamedTuple):
    id: str
    words: str
    failed: bool


class SubagentView(NamedTuple):
    """A subagent that runs."""

    id: str
    type: str
    description: str
    model: str
    model_label: str
    context: int | None
    calls: int
    cost: float | None  # dollars so far
    part_of_use: float  # of its agent's burn, in what the user pays with
    part_of_dollars: float  # the same at API prices
    outweighs_parent: bool  # it has used more than the main thread has in this task

    def plan_per_hour(self, agent: "AgentView") -> float | None:
        return None if agent.plan_per_hour is None else agent.plan_per_hour * self.part_of_use

    def dollars_per_hour(self, agent: "AgentView") -> float | None:
        return None if self.cost is None else agent.burn.dollars * self.part_of_dollars

    def as_json(self, agent: "AgentView") -> dict[str, Any]:
        return {
            "id": self.id,
            "type": self.type or None,
            "description": self.description or None,
            "model": self.model or None,
            "context_tokens": self.context,
            "calls": self.calls,
            "cost_usd": self.cost,
            "cost_usd_per_hour": self.dollars_per_hour(agent),
            "plan_percent_per_hour": self.plan_per_hour(agent),
            "outweighs_parent": self.outweighs_parent,
        }


class TaskUse(NamedTuple):
    """What an agent's present or last task has used, with its subagents and across rotations."""

    usd: float | None = None
    percent: float | None = None  # of the 5-hour window
    limit: float = 0  # at which its budget is spent, in what pays for the task; 0 if it has none
    is_on_plan: bool = False

    @property
    def amount(self) -> float | None:
        return self.percent if self.is_on_plan else self.usd


class Held(NamedTuple):
    """An agent that Pitboard makes wait before its next call."""

    since: float
    words: str = ""  # why, and until when
    is_paced: bool = False  # it only waits its turn, and so goes on spending at a rate that lasts


class AgentView(NamedTuple):
    id: str  # of its current session
    key: str  # of its first, which stays through rotations
    provider: str
    account: str
    project: str
    title: str
    cwd: str
    state: AgentState
    state_is_guess: bool
    started: float
    last_at: float
    usage: ContextUsage
    budget_status: BudgetStatus
    model: str
    effort: str
    window: int | None
    window_is_guess: bool
    trend: tuple[int, ...]
    compacted: bool
    burn: Burn
    plan_per_hour: float | None
    tool: str
    subagents: int
    links: tuple[Link, ...]
    revision: int
    rotation: Rotation | None = None
    process: AgentProcess | None = None
    automatic: bool = False
    rotation_method: MethodChoice | None = None
    cannot_rotate: str = ""  # why not, and the cure
    prefers_extracted: str = ""  # why
    automatic_waits: str = ""  # why automatic rotation does not act, though a budget is spent
    can_move_to: tuple[str, ...] = ()  # providers to offer, once its plan is spent
    notes: tuple[str, ...] = ()  # what guards did or advise
    attention: Attention | None = None
    snoozed_until: float | None = None
    snooze_ended_at: float = 0
    pid: int = 0
    terminal: TerminalAddress = TerminalAddress()
    host: str = ""  # "" for this machine
    is_stale: bool = False  # its host does not answer, and this is what it last said
    priority: Priority = Priority.NORMAL
    held: Held | None = None
    task_budget: OwnTaskBudget = OwnTaskBudget()
    branch: str = ""
    cost: float | None = None  # dollars so far, with subagents and earlier sessions
    cost_is_estimate: bool = False
    uncounted_calls: int = 0  # replies whose logs have no counts, so that its figures are unknown or too low
    tasks: TaskList | None = None
    latest_tools: tuple[FinishedTool, ...] = ()  # the latest first
    weight_per_hour: float | None = None  # None if no plan pays for it
    running_subagents: tuple[SubagentView, ...] = ()  # the heaviest first
    is_paced: bool = False  # the pace rule of its machine can hold it
    task: TaskUse = TaskUse()
    product: Product | None = None  # of the task that it has finished

    @property
    def use_per_hour(self) -> float:
        """Return its burn in what its user pays with."""
        return self.burn.dollars if self.weight_per_hour is None else self.weight_per_hour

    @property
    def name(self) -> str:
        host = f"{self.host}:" if self.host else ""
        return f"{host}{self.project} · {self.title}"

    @property
    def names(self) -> tuple[str, ...]:
        """Return all that a command may call it, its full name first."""
        return agent_names(self.project, self.branch, self.title)

    @property
    def is_current(self) -> bool:
        """Return whether it runs, or has ended and still asks something of the user: it died, or it is held."""
        return self.state is not ENDED or bool(self.attention or self.held)

    @property
    def standing(self) -> Standing | None:
        if self.is_stale:
            return None
        return standing_of(self.attention, is_held=bool(self.held), is_working=self.state is WORKING)

    @property
    def is_over_task_budget(self) -> bool:
        return self.attention is not None and self.attention.reason is Reason.TASK_BUDGET

    @property
    def fills_at(self) -> int | None:
        """Return the context that its gauge runs to."""
        return self.usage.compacts_at or self.window

    @property
    def short_id(self) -> str:
        return text.short_id(self.id)

    @property
    def uncounted_words(self) -> str:
        """Return a note on replies without counts. One whose tool still runs gets its counts when that ends."""
        still_running = 1 if self.tool else 0
        if self.uncounted_calls <= still_running:
            return ""
        return f"its log has no counts for {text.count(self.uncounted_calls, 'call')}: see `pitboard doctor`"

    @property
    def warnings(self) -> list[str]:
        return [gauge.words for gauge in self.budget_status.warnings]

    def severity(self, config: Config) -> Severity:
        return Severity.NONE if self.state is ENDED else severity(self.budget_status, config.budget)

    def is_idle_and_cold(self, now: float) -> bool:
        """Return whether waking it would rewrite its whole context into the cache."""
        return self.state is IDLE and (self.usage.cold_at or now) < now

    def cache_words(self, now: float) -> str:
        cold_at = self.usage.cold_at
        if cold_at is None:
            return ""
        return f"cache warm {text.duration(cold_at - now)}" if cold_at > now else "cache cold"

    def as_json(self, config: Config) -> dict[str, Any]:
        rotation, payback = self.rotation, self.budget_status.payback
        saves = worth(self.budget_status)
        return {
            "id": self.id,
            "agent": self.provider,
            "account": self.account or "default",
            "project": self.project,
            "title": self.title,
            "cwd": self.cwd,
            "branch": self.branch or None,
            "host": self.host or None,
            "stale": self.is_stale,
            "state": self.state,
            "priority": self.priority,
            "held": bool(self.held),
            "attention": self.attention and self.attention.as_json(),
            "severity": self.severity(config),
            "state_is_guess": self.state_is_guess,
            "last_active_at": self.last_at,
            "model": self.usage.model or None,
            "effort": self.effort or None,
            "context_tokens": self.usage.context,
            "context_window": self.window,
            "context_window_is_guess": self.window_is_guess,
            "compacts_at_tokens": self.usage.compacts_at,
            "calls_since_rotation": self.usage.calls,
            "cache_cold_at": self.usage.cold_at,
            "cost_usd": self.cost,
            "uncounted_calls": self.uncounted_calls,
            "cost_usd_per_hour": None if self.burn.unpriced and not self.burn.dollars else self.burn.dollars,
            "plan_percent_per_hour": self.plan_per_hour,
            "task_percent": self.task.percent,
            "task_usd": self.task.usd,
            "tool": self.tool or None,
            "running_subagents": self.subagents,
            "subagents": [each.as_json(self) for each in self.running_subagents],
            "produced": self.product and self.product.as_json(),
            "warnings": self.warnings,
            "budgets_near": [gauge.budget for gauge in self.budget_status.warnings],
            "payback_calls": payback.calls if payback else None,
            "handoff_saves_usd": self.budget_status.saves_usd,
            "handoff_saves_percent": None if saves is None else self.budget_status.unit.percent(saves),
            "tasks": self.tasks and {"done": self.tasks.done, "total": self.tasks.total},
            "notes": list(filter(None, (self.automatic_waits, self.uncounted_words, *self.notes))),
            "automatic": self.automatic,
            "rotation": rotation
            and {
                "stage": rotation.stage,
                "method": rotation.method,
                "message": rotation.words,
                "handoff": rotation.handoff or None,
            },
            "rotation_method": self.rotation_method.method if self.rotation_method and not self.cannot_rotate else None,
            "rotations": [link.as_json() for link in self.links],
        }


class Limit(NamedTuple):
    """A refusal because the plan is spent."""

    provider: str
    account: str
    window: str
    resets_at: float | None
    at: float = 0
    model: str = ""  # a model or a family, or "" if it is on the whole account

    @property
    def name(self) -> str:
        name = text.limit_name(self.window)
        return name if self.model.lower() in name.lower() else f"{name} on {text.one_line(self.model, 40)}"

    def concerns(self, agent: AgentView) -> bool:
        is_same_account = (agent.provider, agent.account) == (self.provider, self.account)
        return is_same_account and is_among(agent.usage.model, self.model)

    def as_json(self) -> dict[str, Any]:
        owner = {"agent": self.provider, "account": self.account, "model": self.model or None}
        return owner | {"window": self.window, "resets_at": self.resets_at}

    def words(self, now: float) -> str:
        resets = f"resets {text.clock(self.resets_at, now)}" if self.resets_at else "reset time unknown"
        return f"{self.name} reached, {resets}"


class OtherMeter(NamedTuple):
    """A meter for a part of the plan, such as one model's limit or extra usage."""

    provider: str
    account: str
    reading: OtherReading

    @property
    def label(self) -> str:
        name = text.one_line(self.reading.name, 30)
        return f"{name} {text.window(self.reading.minutes)}" if self.reading.minutes else name

    def as_json(self) -> dict[str, Any]:
        name, minutes, resets_at, percent, _ = self.reading
        return {
            "name": name,
            "window": text.window(minutes) if minutes else None,
            "window_minutes": minutes or None,
            "agent": self.provider,
            "account": self.account or "default",
            "used_percent": percent,
            "resets_at": resets_at,
        }


class HostView(NamedTuple):
    name: str
    heard_at: float | None
    cause: str = ""  # why it is stale, if it is
    cure: str = ""

    def words(self, now: float) -> str:
        since = f" since {text.clock(self.heard_at, now)}" if self.heard_at else ""
        return f"{self.name} is stale{since}: {self.cause}. {self.cure}"

    def as_json(self) -> dict[str, Any]:
        fault = {"stale": bool(self.cause), "cause": self.cause or None, "cure": self.cure or None}
        return {"name": self.name, "heard_at": self.heard_at} | fault


class Board(NamedTuple):
    now: float
    config: Config
    agents: tuple[AgentView, ...] = ()
    meters: tuple[PlanMeter, ...] = ()
    limits: tuple[Limit, ...] = ()
    burn: Burn = Burn()
    notices: tuple[str, ...] = ()
    skipped_lines: int = 0
    looked_in: tuple[str, ...] = ()
    has_history: bool = False
    needs_setup: bool = False
    opus: str = ""  # Opus agents at work, against the cap
    scan: float | None = None  # how far a long scan has got, from 0 to 1
    hosts: tuple[HostView, ...] = ()
    other_meters: tuple[OtherMeter, ...] = ()
    saved_usd: float | None = None  # net, by rotations in the last week that no plan paid for

    @property
    def live(self) -> list[AgentView]:
        return [agent for agent in self.agents if agent.state is not ENDED]

    def live_on(self, meter: PlanMeter) -> list[AgentView]:
        """Return the live agents whose calls count towards this meter."""
        return [agent for agent in self.live if (agent.provider, agent.account) == (meter.provider, meter.account)]

    @property
    def current(self) -> list[AgentView]:
        return [agent for agent in self.agents if agent.is_current]

    @property
    def ended_dollars_per_hour(self) -> float:
        """Return the part of the burn that no pane shows, because its sessions have ended."""
        rest = self.burn.dollars - sum(agent.burn.dollars for agent in self.current)
        return rest if rest > 1e-9 else 0

    @property
    def plan_is_short(self) -> bool:
        is_refused = any(not limit.model for limit in self.limits)
        return is_refused or any(meter.percent >= NEARLY_SPENT for meter in self.meters)

    def as_json(self) -> dict[str, Any]:
        plan = [
            {
                "window": meter.window,
                "window_minutes": meter.minutes,
                "agent": meter.provider,
                "account": meter.account or "default",
                "used_percent": round(meter.percent, 2),
                "source": "estimated" if meter.estimated else "reported",
                "resets_at": meter.resets_at,
                "percent_per_hour": meter.per_hour,
                "full_at": meter.full_at,
                "used_elsewhere_percent": round(meter.elsewhere, 2),
                "used_by_host_percent": {host: round(points, 2) for host, points in meter.by_host},
                "warning": meter.warns(self.config.plan.warn_at),
                "cache_read_weight": meter.read_weight and meter.read_weight._asdict(),
                "saved_percent": meter.saved,
                "pacing": meter.outlook,
            }
            for meter in self.meters
        ]
        return {
            "sessions": [agent.as_json(self.config) for agent in self.agents],
            "plan": plan,
            "other_meters": [meter.as_json() for meter in self.other_meters],
            "limits_reached": [limit.as_json() for limit in self.limits],
            "burn": {
                "cost_usd_per_hour": self.burn.dollars,
                "tokens_per_hour": self.burn.tokens,
                "ended_cost_usd_per_hour": self.ended_dollars_per_hour,
            },
            "saved_usd": self.saved_usd,
            "hosts": [host.as_json() for host in self.hosts],
            "skipped_lines": self.skipped_lines,
            "notices": list(self.notices),
        }
