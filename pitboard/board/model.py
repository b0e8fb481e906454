"""A snapshot of the board. It holds values only, so any thread may keep or draw it."""

from enum import StrEnum
from typing import Any, NamedTuple

from pitboard.alerts.attention import Attention
from pitboard.control.rotation.methods import MethodChoice
from pitboard.control.rotation.state import Rotation
from pitboard.ledger.links import Link
from pitboard.providers.hooks import AgentProcess
from pitboard.support import text
from pitboard.support.config import Config
from pitboard.support.priority import Priority
from pitboard.terminals.address import TerminalAddress
from pitboard.usage.budgets import BudgetStatus, ContextUsage
from pitboard.usage.plan import PlanMeter
from pitboard.usage.severity import NEARLY_SPENT, Severity, severity, worth


class AgentState(StrEnum):
    WORKING = "working"
    NEEDS_YOU = "needs you"
    IDLE = "idle"
    ENDED = "ended"


WORKING, NEEDS_YOU, IDLE, ENDED = AgentState.WORKING, AgentState.NEEDS_YOU, AgentState.IDLE, AgentState.ENDED


class Burn(NamedTuple):
    """Per hour, lately, with subagents."""

    dollars: float = 0
    tokens: float = 0
    estimated: bool = False
    unpriced: bool = False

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


class Held(NamedTuple):
    """An agent that Pitboard makes wait before its next call."""

    since: float
    words: str = ""  # why, and until when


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
    branch: str = ""
    cost: float | None = None  # dollars so far, with subagents and earlier sessions
    cost_is_estimate: bool = False
    tasks: TaskList | None = None
    latest_tools: tuple[FinishedTool, ...] = ()  # the latest first

    @property
    def name(self) -> str:
        return f"{self.host and self.host + ':'}{self.project} · {self.title}"

    @property
    def short_id(self) -> str:
        return text.short_id(self.id)

    @property
    def warnings(self) -> list[str]:
        return [gauge.words for gauge in self.budget_status.warnings]

    def severity(self, config: Config) -> Severity:
        return Severity.NONE if self.state is ENDED else severity(self.budget_status, config.budget.worth_usd)

    def cache_words(self, now: float) -> str:
        cold_at = self.usage.cold_at
        if cold_at is None:
            return ""
        return f"cache warm {text.duration(cold_at - now)}" if cold_at > now else "cache cold"

    def as_json(self, config: Config) -> dict[str, Any]:
        rotation, payback = self.rotation, self.budget_status.payback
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
            "calls_since_rotation": self.usage.calls,
            "cache_cold_at": self.usage.cold_at,
            "cost_usd": self.cost,
            "cost_usd_per_hour": None if self.burn.unpriced and not self.burn.dollars else self.burn.dollars,
            "plan_percent_per_hour": self.plan_per_hour,
            "tool": self.tool or None,
            "running_subagents": self.subagents,
            "warnings": self.warnings,
            "budgets_near": [gauge.budget for gauge in self.budget_status.warnings],
            "payback_calls": payback.calls if payback else None,
            "handoff_saves_usd": worth(self.budget_status),
            "tasks": self.tasks and {"done": self.tasks.done, "total": self.tasks.total},
            "notes": list(self.notes),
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

    def as_json(self) -> dict[str, Any]:
        return {"agent": self.provider, "account": self.account, "window": self.window, "resets_at": self.resets_at}

    def words(self, now: float) -> str:
        resets = f"resets {text.clock(self.resets_at, now)}" if self.resets_at else "reset time unknown"
        return f"{text.limit_name(self.window)} reached, {resets}"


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

    @property
    def live(self) -> list[AgentView]:
        return [agent for agent in self.agents if agent.state is not ENDED]

    @property
    def plan_is_short(self) -> bool:
        return bool(self.limits) or any(meter.percent >= NEARLY_SPENT for meter in self.meters)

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
            }
            for meter in self.meters
        ]
        return {
            "sessions": [agent.as_json(self.config) for agent in self.agents],
            "plan": plan,
            "limits_reached": [limit.as_json() for limit in self.limits],
            "burn": {"cost_usd_per_hour": self.burn.dollars, "tokens_per_hour": self.burn.tokens},
            "hosts": [host.as_json() for host in self.hosts],
            "skipped_lines": self.skipped_lines,
            "notices": list(self.notices),
        }
