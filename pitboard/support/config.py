"""config.toml: its keys, their defaults and their checks. Named tuples, because hooks import them quickly."""

import os
from typing import Any, NamedTuple, TypeVar

from pitboard.support.errors import PitboardError
from pitboard.support.files import read_text
from pitboard.support.priority import Priority


class Budget(NamedTuple):
    model_calls: int = 50
    cached_input_tokens: int = 8_000_000
    context_tokens: int = 250_000
    tool_calls: int = 0
    output_tokens: int = 0
    payback: float = 0
    warn_at: float = 0.8
    action: str = "warn"
    worth_usd: float = 2
    worth_percent: float = 1
    task_percent: float = 25
    task_usd: float = 0
    task_action: str = "alert"


class Plan(NamedTuple):
    warn_at: float = 0.8
    pace: bool = False
    reserve: float = 0
    usd_per_day: float = 0
    resume: bool = False
    cache_read_weight: float = -1  # A negative one is fitted.
    priority: dict[str, Priority] = {}  # noqa: RUF012

    @property
    def has_rules(self) -> bool:
        return bool(self.pace or self.reserve or self.usd_per_day)

    @property
    def is_active(self) -> bool:
        """Tell whether the user has asked for anything to do with pacing, and so for a resume after a limit."""
        return self.has_rules or self.resume


class RotationSettings(NamedTuple):
    handoff_tokens: int = 2000
    reread_tokens: int = 10_000
    expire_minutes: float = 30
    method: str = "auto"
    on_cold_return: str = "ask"


class AlertSettings(NamedTuple):
    bell: bool = True
    notify: bool = True
    snooze_minutes: float = 30
    desktop: bool = True
    command: str = ""
    remind_minutes: float = 10


class Display(NamedTuple):
    theme: str = "dark"
    context_window: int = 0


class Audit(NamedTuple):
    ignore: tuple[str, ...] = ()


class Otel(NamedTuple):
    enabled: bool = False
    port: int = 4318
    grpc_port: int = 0


class Sources(NamedTuple):
    folders: tuple[str, ...] = ()
    streams: tuple[str, ...] = ()


class Account(NamedTuple):
    folders: tuple[str, ...] = ()


class Host(NamedTuple):
    ssh: str = ""  # where to, if not to the host's name
    command: str = "pitboard"
    account: str = ""  # the name here of its default account
    timeout: float = 5  # seconds for which a command waits to hear from it


class PriceOverride(NamedTuple):
    """Dollars per million tokens; a negative default means "as in the shipped table"."""

    input: float = -1
    output: float = -1
    cache_read: float = -1
    cache_write_5m: float = -1
    cache_write_1h: float = -1
    fast: float = -1
    window: int = -1


class Route(NamedTuple):
    """How to run one kind of work. "" leaves that choice alone."""

    model: str = ""
    effort: str = ""
    words: tuple[str, ...] = ()  # more phrases that mark this kind


class Routing(NamedTuple):
    enabled: bool = False
    kinds: dict[str, Route] = {  # noqa: RUF012
        "architecture": Route("opus", "high"),
        "planning": Route("opus", "high"),
        "debugging": Route("opus", "high"),
        "implementation": Route("sonnet", "high"),
        "inspection": Route("sonnet", "medium"),
        "test_repair": Route("sonnet", "medium"),
    }


class Output(NamedTuple):
    enabled: bool = False
    limit_chars: int = 8000
    keep_days: float = 7


class Opus(NamedTuple):
    cap: int = 0
    over: str = "sonnet"
    wait_minutes: float = 30


class Guards(NamedTuple):
    routing: Routing = Routing()
    output: Output = Output()
    opus: Opus = Opus()


class Config(NamedTuple):
    budget: Budget = Budget()
    plan: Plan = Plan()
    rotation: RotationSettings = RotationSettings()
    guards: Guards = Guards()
    alerts: AlertSettings = AlertSettings()
    display: Display = Display()
    audit: Audit = Audit()
    otel: Otel = Otel()
    sources: Sources = Sources()
    accounts: dict[str, Account] = {}  # noqa: RUF012
    hosts: dict[str, Host] = {}  # noqa: RUF012
    prices: dict[str, PriceOverride] = {}  # noqa: RUF012


# By the ending of a key's full name.
_CHOICES = {
    "budget.action": ("warn", "rotate"),
    "budget.task_action": ("alert", "hold"),
    "rotation.method": ("auto", "new_session"),
    "rotation.on_cold_return": ("ask", "rotate", "off"),
    "display.theme": ("dark", "light"),
    "guards.opus.over": ("sonnet", "wait"),
    ".model": ("opus", "sonnet", "haiku", "fable", ""),  # all that Claude Code takes at a subagent's launch
    ".effort": ("low", "medium", "high", "xhigh", "max", ""),
}
SMALLEST_OUTPUT_LIMIT = 2000
THIS_HOST = "local"
_Section = TypeVar("_Section", bound=NamedTuple)


class _Wrong(Exception):
    pass


def load(path: str) -> Config:
    return parse(read(path), path) if os.path.lexists(path) else Config()


def read(path: str) -> str:
    """Return the file as it is stored, with the byte-order mark that an edit must keep."""
    return read_text(path, most_mib=1, encoding="utf-8")


def parse(text: str, source: str) -> Config:
    """Parse a config's text. `source` begins the message of any error."""
    import tomllib

    try:
        return _section(Config(), tomllib.loads(text.removeprefix("\ufeff")), "")
    except _Wrong as error:
        raise PitboardError(f"{source}: {error}") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise PitboardError(f"{source}: this is not valid TOML: {error}.", "Mend that line.") from None


def load_or_defaults(path: str) -> Config:
    """Return the config, or the defaults if it cannot be read. Every rule of pacing is off in those."""
    try:
        return load(path)
    except PitboardError:
        return Config()


def budget_with(budget: Budget, changes: dict[str, Any]) -> Budget:
    """Return a budget with changes that were given in code, checked as the file's would be."""
    try:
        return _section(budget, changes, "budget")
    except _Wrong as error:
        raise PitboardError(str(error)) from None


def _section(defaults: _Section, table: Any, name: str) -> _Section:
    kind = type(defaults)
    if not isinstance(table, dict):
        raise _Wrong(f"{name} must be a table. Write [{name}] on a line of its own, with its keys below.")
    values = {}
    for key, value in table.items():
        full = f"{name}.{key}" if name else key
        if key not in kind._fields:
            from difflib import get_close_matches

            close = get_close_matches(key, kind._fields, 1)
            cure = f"Did you mean {close[0]}?" if close else f"Remove it, or use one of: {', '.join(kind._fields)}."
            if name.startswith("prices.") and isinstance(value, dict):
                cure = f'A name with a dot needs quotes: [prices."{full.removeprefix("prices.")}"].'
            raise _Wrong(f"unknown key {full}. {cure}")
        values[key] = _value(kind.__annotations__[key], getattr(defaults, key), value, full)
    return defaults._replace(**values)


def _is_host_name(name: str) -> bool:
    return name != THIS_HOST and len(name) <= 40 and name[:1].isalnum() and all(c.isalnum() or c in "-_." for c in name)


def _value(kind: Any, default: Any, value: Any, name: str) -> Any:
    if hasattr(kind, "_fields"):
        return _section(default, value, name)
    if name == "plan.priority":
        return _priorities(value)
    if isinstance(default, dict):
        if not isinstance(value, dict):
            raise _Wrong(f"{name} must hold tables. Write [{name}.NAME] for each.")
        if name == "hosts" and (odd := [key for key in value if not _is_host_name(key)]):
            raise _Wrong(
                f'{odd[0]!r:.60} cannot be a host\'s name. Use letters, digits, - and _, but not "{THIS_HOST}".'
            )
        blank = kind.__args__[1]()
        return default | {key: _section(default.get(key, blank), item, f"{name}.{key}") for key, item in value.items()}
    if choices := next((choices for ending, choices in _CHOICES.items() if name.endswith(ending)), None):
        fits, wanted = value in choices, " or ".join(f'"{choice}"' for choice in choices)
    elif name.startswith("hosts.") and name.endswith(".ssh"):
        fits = isinstance(value, str) and value.isprintable() and " " not in value and not value.startswith("-")
        wanted = 'one destination, such as "me@devbox" or "ssh://devbox:2222". Options belong in ~/.ssh/config'
    elif name.startswith("hosts.") and name.endswith(".command"):
        fits, wanted = (
            isinstance(value, str) and value.isprintable() and bool(value.strip()),
            'a command, such as "pitboard"',
        )
    elif name == "guards.output.limit_chars":
        fits = type(value) is int and SMALLEST_OUTPUT_LIMIT <= value <= 30_000
        wanted = f"a whole number from {SMALLEST_OUTPUT_LIMIT} to 30000, which is Claude Code's own limit"
    elif isinstance(default, tuple):
        fits, wanted = isinstance(value, list) and all(isinstance(v, str) for v in value), 'a list, such as ["a", "b"]'
    elif name.endswith("warn_at"):
        fits, wanted = type(value) in (int, float) and 0 < value <= 1, "a fraction above 0 and up to 1, such as 0.8"
    elif name == "plan.reserve":
        fits, wanted = type(value) in (int, float) and 0 <= value < 1, "a fraction from 0 and below 1, such as 0.2"
    elif name == "plan.cache_read_weight":
        fits, wanted = type(value) in (int, float) and 0 <= value <= 1, "a fraction from 0 to 1, such as 0.01"
    elif name == "rotation.expire_minutes":
        fits, wanted = type(value) in (int, float) and 0 < value < 1e9, "a number above 0, such as 30"
    elif kind in (int, float):
        fits = type(value) in (int, float) and 0 <= value < 1e15 and (kind is float or value == int(value))
        wanted = f"a {'whole ' if kind is int else ''}number from 0 up, without quotes"
    else:
        fits, wanted = type(value) is kind, "true or false, without quotes" if kind is bool else "text in quotes"
    if not fits:
        raise _Wrong(f"{name} is {value!r:.60}. Make it {wanted}.")
    return tuple(value) if isinstance(value, list) else kind(value)


def _priorities(table: Any) -> dict[str, Priority]:
    if not isinstance(table, dict):
        raise _Wrong('plan.priority must be a table. Write [plan.priority], and below it "~/work/api" = "high".')
    for folder, value in table.items():
        if not folder.startswith(("/", "~")) or "\0" in folder:
            raise _Wrong(f'plan.priority names {folder!r:.60}. Give a whole path in quotes, such as "~/work/api".')
        if value not in list(Priority):
            raise _Wrong(f'plan.priority."{folder:.60}" is {value!r:.60}. Make it "high", "normal" or "low".')
    return {folder: Priority(value) for folder, value in table.items()}
