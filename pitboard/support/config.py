"""config.toml: each setting, declared once with its default, its help and the values that it takes.

The checks, `pitboard config`, the settings screen and the manual's table all come from these declarations. The
sections are named tuples, because hooks import them quickly.
"""

import os
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from pitboard.support.errors import PitboardError
from pitboard.support.files import read_text
from pitboard.support.priority import Priority
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried

SMALLEST_OUTPUT_LIMIT = 2000
THIS_HOST = "local"
NOT_SET = -1  # It is the default of a figure that Pitboard has from elsewhere: a shipped price or a fitted weight.
_Value = TypeVar("_Value")
_Section = TypeVar("_Section", bound=NamedTuple)


class Rule:
    """The values that a setting takes. `wanted` names them, in words that can follow "Make it"."""

    def __init__(self, wanted: str, fits: Callable[[Any], bool], choices: tuple[str, ...] = ()) -> None:
        self.wanted = wanted
        self.fits = fits
        self.choices = choices


class Setting:
    """The declaration of a key. A section, and a table of sections, has no rule."""

    def __init__(self, default: Any, help: str, rule: Rule | None) -> None:
        self.default = default
        self.help = help
        self.rule = rule


SETTINGS: dict[type, dict[str, Setting]] = {}  # by section, and then by key


def _setting(default: _Value, rule: Rule | None, help: str) -> _Value:
    """Declare a key. As with `dataclasses.field`, the class's decorator puts the default in its place."""
    return Setting(default, help, rule)  # type: ignore[return-value]


def _declared(section: Any) -> Any:
    """Move a section's declarations to SETTINGS, and leave their defaults. `Annotated` would slow every import."""
    SETTINGS[section] = section._field_defaults
    section._field_defaults = {key: setting.default for key, setting in SETTINGS[section].items()}
    section.__new__.__defaults__ = tuple(section._field_defaults.values())
    return section


def _one_of(*choices: str) -> Rule:
    *others, last = [f'"{choice}"' for choice in choices]
    return Rule(f"{', '.join(others)} or {last}", lambda value: value in choices, choices)


def _number(wanted: str, fits: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda value: type(value) in (int, float) and fits(value))


def _text(wanted: str, fits: Callable[[str], bool]) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, str) and fits(value))


def _is_list_of_text(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


SWITCH = Rule("true or false, without quotes", lambda value: isinstance(value, bool))
_TEXT = Rule("text in quotes", lambda value: isinstance(value, str))
_LIST = Rule('a list, such as ["a", "b"]', _is_list_of_text)
_COUNT = _number("a whole number from 0 up, without quotes", lambda n: 0 <= n < 1e15 and n == int(n))
_AMOUNT = _number("a number from 0 up, without quotes", lambda n: 0 <= n < 1e15)
_ABOVE_ZERO = _number("a number above 0, such as 30", lambda n: 0 < n < 1e9)
_THRESHOLD = _number("a fraction above 0 and up to 1, such as 0.8", lambda n: 0 < n <= 1)
_RESERVE = _number("a fraction from 0 and below 1, such as 0.2", lambda n: 0 <= n < 1)
_WEIGHT = _number("a fraction from 0 to 1, such as 0.01", lambda n: 0 <= n <= 1)
_OUTPUT_LIMIT = _number(
    f"a whole number from {SMALLEST_OUTPUT_LIMIT} to 30000, which is Claude Code's own limit",
    lambda n: isinstance(n, int) and SMALLEST_OUTPUT_LIMIT <= n <= 30_000,
)
_DESTINATION = _text(
    'one destination, such as "me@devbox" or "ssh://devbox:2222". Options belong in ~/.ssh/config',
    lambda text: text.isprintable() and " " not in text and not text.startswith("-"),
)
_COMMAND = _text('a command, such as "pitboard"', lambda text: text.isprintable() and bool(text.strip()))
_MODEL = _one_of("opus", "sonnet", "haiku", "fable", "")  # These are all that Claude Code takes for a subagent.
_EFFORT = _one_of("low", "medium", "high", "xhigh", "max", "")
_PRIORITY = _one_of("high", "normal", "low")


@_declared
class Budget(NamedTuple):
    model_calls: int = _setting(50, _COUNT, "Calls in one conversation. 0 is off.")
    cached_input_tokens: int = _setting(8_000_000, _COUNT, "Tokens read from the cache in one conversation. 0 is off.")
    context_tokens: int = _setting(250_000, _COUNT, "The size of the context. 0 is off.")
    tool_calls: int = _setting(0, _COUNT, "Tool calls in one conversation. 0 is off.")
    output_tokens: int = _setting(0, _COUNT, "Tokens written in one conversation. 0 is off.")
    payback: float = _setting(0, _AMOUNT, "What carrying the history has cost so far, in rotations. 0 is off.")
    warn_at: float = _setting(0.8, _THRESHOLD, "The part of a budget at which it is near.")
    action: str = _setting(
        "warn", _one_of("warn", "rotate"), "Whether a spent budget only warns, or rotates the agent where that gains."
    )
    worth_usd: float = _setting(2, _AMOUNT, "A spent budget is red only if rotating saves these dollars in 50 calls.")
    worth_percent: float = _setting(1, _AMOUNT, "The same on a plan, in percent of its shortest window.")
    task_percent: float = _setting(
        25, _AMOUNT, "The percent of a 5-hour window that one task may use, with its subagents. 0 is off."
    )
    task_usd: float = _setting(0, _AMOUNT, "The dollars that one task may use on an API key. 0 is off.")
    task_action: str = _setting(
        "alert", _one_of("alert", "hold"), "Whether a task that has used its budget only alerts you, or also waits."
    )


@_declared
class Plan(NamedTuple):
    warn_at: float = _setting(
        0.8, _THRESHOLD, "The part of a window at which its meter warns. It also warns when on course to fill early."
    )
    pace: bool = _setting(False, SWITCH, "Hold agents so that the plan lasts until its reset.")
    reserve: float = _setting(0, _RESERVE, "The part of each window that is kept for you and for high priority.")
    usd_per_day: float = _setting(0, _AMOUNT, "Hold agents on an API key at these dollars a day. 0 is off.")
    resume: bool = _setting(False, SWITCH, "Resume agents that the limit stopped, even with no rule of pacing on.")
    cache_read_weight: float = _setting(
        NOT_SET, _WEIGHT, "What a cached token weighs on the plan, beside a fresh one. Unless it is set, it is fitted."
    )
    priority: dict[str, Priority] = _setting(
        {}, _PRIORITY, "The priority of the agents in a folder, named by its whole path. Low waits first."
    )

    @property
    def has_rules(self) -> bool:
        return bool(self.pace or self.reserve or self.usd_per_day)

    @property
    def is_active(self) -> bool:
        """Tell whether the user has asked for anything to do with pacing, and so for a resume after a limit."""
        return self.has_rules or self.resume


@_declared
class RotationSettings(NamedTuple):
    handoff_tokens: int = _setting(2000, _COUNT, "The size of a handoff, as assumed in working out a saving.")
    reread_tokens: int = _setting(10_000, _COUNT, "The tokens that a rotated agent is assumed to read again.")
    expire_minutes: float = _setting(30, _ABOVE_ZERO, "How long a rotation waits for a safe point before it lapses.")
    method: str = _setting(
        "auto", _one_of("auto", "new_session"), "Rotate in place where the plugin is alive, or always in a new session."
    )
    on_cold_return: str = _setting(
        "ask", _one_of("ask", "rotate", "off"), "What happens when you prompt a large session whose cache has expired."
    )


@_declared
class AlertSettings(NamedTuple):
    bell: bool = _setting(True, SWITCH, "Ring the terminal's bell.")
    notify: bool = _setting(True, SWITCH, "Show a message inside the monitor.")
    snooze_minutes: float = _setting(30, _AMOUNT, "How long a snooze keeps an agent's warnings quiet.")
    desktop: bool = _setting(True, SWITCH, "Show a notification on the desktop, or else through the terminal.")
    command: str = _setting("", _TEXT, "A command that is run for each alert, with JSON on its standard input.")
    remind_minutes: float = _setting(10, _AMOUNT, "Alert once more for an agent that is blocked this long. 0 is off.")


@_declared
class Display(NamedTuple):
    theme: str = _setting("dark", _one_of("dark", "light"), "The monitor's colours.")
    context_window: int = _setting(0, _COUNT, "The window of a session that reports none. 0 infers it from the model.")
    above_prompt: bool = _setting(True, SWITCH, "Show a line above Claude Code's prompt when there is something to do.")


@_declared
class Audit(NamedTuple):
    ignore: tuple[str, ...] = _setting((), _LIST, "The rules that are silenced in all your projects.")


@_declared
class Otel(NamedTuple):
    enabled: bool = _setting(False, SWITCH, "Listen even though `setup --otel` has not configured Claude Code.")
    port: int = _setting(4318, _COUNT, "The port for HTTP. Run `pitboard setup --otel` again after you change it.")
    grpc_port: int = _setting(0, _COUNT, "The port for gRPC, which is usually 4317. 0 is off.")


@_declared
class Sources(NamedTuple):
    folders: tuple[str, ...] = _setting((), _LIST, "More folders of a coding tool, such as synced or mounted ones.")
    streams: tuple[str, ...] = _setting((), _LIST, "Folders of stream-json captures.")


@_declared
class Account(NamedTuple):
    folders: tuple[str, ...] = _setting((), _LIST, "The coding tools' folders that belong to this account.")


@_declared
class Host(NamedTuple):
    ssh: str = _setting("", _DESTINATION, "Where ssh connects to, if not to the host's name.")
    command: str = _setting(
        "pitboard", _COMMAND, "What the host's shell runs. The PATH there is often short, so give the full path."
    )
    account: str = _setting("", _TEXT, "The name, on this machine, of the host's default account.")
    timeout: float = _setting(
        5, _AMOUNT, "The seconds for which a command waits for the host. The monitor never waits."
    )


@_declared
class PriceOverride(NamedTuple):
    input: float = _setting(NOT_SET, _AMOUNT, "Fresh input. A new model needs it.")
    output: float = _setting(NOT_SET, _AMOUNT, "Output. A new model needs it.")
    cache_read: float = _setting(NOT_SET, _AMOUNT, "A read from the cache. For a new model, a tenth of input.")
    cache_write_5m: float = _setting(NOT_SET, _AMOUNT, "A 5-minute cache write. For a new model, 1.25 times input.")
    cache_write_1h: float = _setting(NOT_SET, _AMOUNT, "A 1-hour cache write. For a new model, twice input.")
    fast: float = _setting(NOT_SET, _AMOUNT, "The factor for fast mode.")
    window: int = _setting(NOT_SET, _COUNT, "The model's context window, in tokens.")


@_declared
class Route(NamedTuple):
    model: str = _setting("", _MODEL, "The model for this kind of work. An empty one leaves the choice alone.")
    effort: str = _setting("", _EFFORT, "The effort for this kind of work. An empty one leaves the choice alone.")
    words: tuple[str, ...] = _setting((), _LIST, "More phrases, or names of agent types, that mark this kind of work.")


_USUAL_ROUTES = {
    "architecture": Route("opus", "high"),
    "planning": Route("opus", "high"),
    "debugging": Route("opus", "high"),
    "implementation": Route("sonnet", "high"),
    "inspection": Route("sonnet", "medium"),
    "test_repair": Route("sonnet", "medium"),
}


@_declared
class Routing(NamedTuple):
    enabled: bool = _setting(False, SWITCH, "Give each subagent the model and effort for its kind of work.")
    kinds: dict[str, Route] = _setting(_USUAL_ROUTES, None, "How each kind of work is run.")


@_declared
class Output(NamedTuple):
    enabled: bool = _setting(
        False, SWITCH, "Give the agent a digest of long tool output. Run `pitboard setup` again after you change it."
    )
    limit_chars: int = _setting(8000, _OUTPUT_LIMIT, "The characters past which output goes to a log.")
    keep_days: float = _setting(7, _AMOUNT, "How long such a log is kept. At 0 it stays as long as its session.")


@_declared
class Opus(NamedTuple):
    cap: int = _setting(0, _COUNT, "How many Opus agents may work at once in one workspace. 0 is off.")
    over: str = _setting(
        "sonnet", _one_of("sonnet", "wait"), "Whether a bounded client that is over the cap uses Sonnet, or waits."
    )
    wait_minutes: float = _setting(30, _AMOUNT, "How long it waits before it uses Sonnet.")


@_declared
class Tools(NamedTuple):
    deferred: tuple[str, ...] = _setting(
        (),
        _LIST,
        "Built-in tools of Claude Code that cost only their names until the agent looks them up. "
        "It holds for sessions that start later.",
    )


@_declared
class Guards(NamedTuple):
    routing: Routing = _setting(Routing(), None, "Which model does which work.")
    output: Output = _setting(Output(), None, "Keeping long tool output out of the context.")
    opus: Opus = _setting(Opus(), None, "A cap on Opus agents.")
    tools: Tools = _setting(Tools(), None, "A smaller start for every conversation.")


@_declared
class Config(NamedTuple):
    budget: Budget = _setting(Budget(), None, "When a conversation has grown too long, or a task too costly.")
    plan: Plan = _setting(Plan(), None, "Making the plan last.")
    rotation: RotationSettings = _setting(RotationSettings(), None, "How an agent is rotated.")
    guards: Guards = _setting(Guards(), None, "Limits on what agents spend.")
    alerts: AlertSettings = _setting(AlertSettings(), None, "How you learn that an agent needs you.")
    display: Display = _setting(Display(), None, "How the board looks.")
    audit: Audit = _setting(Audit(), None, "The review of agent definitions and rules.")
    otel: Otel = _setting(Otel(), None, "Receiving Claude Code's telemetry.")
    sources: Sources = _setting(Sources(), None, "More logs to read.")
    accounts: dict[str, Account] = _setting({}, None, "More accounts, each with its own plan meters.")
    hosts: dict[str, Host] = _setting({}, None, "Other machines, whose agents join the board over ssh.")
    prices: dict[str, PriceOverride] = _setting({}, None, "Dollars per million tokens, in place of the shipped prices.")


class _Wrong(Exception):
    pass


def load(path: str) -> Config:
    config = parse(read(path), path) if os.path.lexists(path) else Config()
    return config._replace(guards=Guards()) if SYSTEM.why_off(Untried.GUARDS) else config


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
        values[key] = _value(kind.__annotations__[key], SETTINGS[kind][key].rule, getattr(defaults, key), value, full)
    return defaults._replace(**values)


def _is_host_name(name: str) -> bool:
    return name != THIS_HOST and len(name) <= 40 and name[:1].isalnum() and all(c.isalnum() or c in "-_." for c in name)


def _value(kind: Any, rule: Rule | None, default: Any, value: Any, name: str) -> Any:
    if kind in SETTINGS:
        return _section(default, value, name)
    if rule is None:
        return _named_sections(kind.__args__[1], default, value, name)
    if isinstance(default, dict):
        return _priorities(rule, value)
    _check(rule, value, name)
    return kind(value)


def _check(rule: Rule, value: Any, name: str) -> None:
    if not rule.fits(value):
        raise _Wrong(f"{name} is {value!r:.60}. Make it {rule.wanted}.")


def _named_sections(kind: Any, defaults: dict[str, Any], tables: Any, name: str) -> dict[str, Any]:
    if not isinstance(tables, dict):
        raise _Wrong(f"{name} must hold tables. Write [{name}.NAME] for each.")
    sections = dict(defaults)
    for key, table in tables.items():
        if kind is Host and not _is_host_name(key):
            raise _Wrong(f'{key!r:.60} cannot be a host\'s name. Use letters, digits, - and _, but not "{THIS_HOST}".')
        sections[key] = _section(defaults.get(key, kind()), table, f"{name}.{key}")
    return sections


def _priorities(rule: Rule, table: Any) -> dict[str, Priority]:
    if not isinstance(table, dict):
        raise _Wrong('plan.priority must be a table. Write [plan.priority], and below it "~/work/api" = "high".')
    for folder, value in table.items():
        if not (os.path.isabs(folder) or folder.startswith(("/", "~"))) or "\0" in folder:
            raise _Wrong(f'plan.priority names {folder!r:.60}. Give a whole path in quotes, such as "~/work/api".')
        _check(rule, value, f'plan.priority."{folder:.60}"')
    return {folder: Priority(value) for folder, value in table.items()}
