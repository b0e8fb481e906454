import argparse
import shutil
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

from pitboard.control.installation import Installation
from pitboard.providers.interface import Provider
from pitboard.providers.registry import in_use
from pitboard.providers.setup import SetupRequest
from pitboard.support import config, own_command
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home
from pitboard.support.text import plain
from pitboard.system import SYSTEM
from pitboard.system.interface import Untried

_WIDEST = 120


class _Choice(NamedTuple):
    is_on: bool
    benefit: str
    how: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    parser.add_argument("--diff", action="store_true", help="also show each line that changes")
    parser.add_argument("--no-search", action="store_true", help="leave out the permission for `search --mine`")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--remove", action="store_true", help="take out what set-up added, and nothing else")
    choice.add_argument("--otel", action="store_true", help="also send Claude Code's telemetry to the monitor")


def run(args: argparse.Namespace) -> int:
    home = Home.find()
    chosen = config.Config() if args.remove else config.load(home.config_file)  # a bad config must not block removal
    request = SetupRequest(remove=args.remove, telemetry=args.otel, search=not args.no_search)
    installation = Installation(home, chosen, request)
    if args.diff:
        _print_diff(installation)
    for statement in installation.summary():
        _print_wrapped(statement.text, statement.lead)
    if installation.has_changes and not args.yes and not _agrees(installation):
        raise PitboardError("Nothing was changed.", "To go ahead, answer y or add --yes.")
    for sentence in installation.apply():
        print(plain(sentence))
    if not args.remove:
        _sum_up(home, chosen, installation.providers)
    return 0


def _print_diff(installation: Installation) -> None:
    print(plain("\n".join(installation.diff())) + "\n")


def _print_wrapped(sentence: str, lead: str = "") -> None:
    """Wrap at spaces only, so that a path or a flag can be copied whole."""
    wrapper = textwrap.TextWrapper(
        width=min(shutil.get_terminal_size().columns, _WIDEST),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_long_words=False,
        break_on_hyphens=False,
    )
    print(wrapper.fill(plain(own_command.respelled(sentence))))


def _agrees(installation: Installation) -> bool:
    while True:
        try:
            answer = input("Make this change? [y/N, or d for the diff] ").strip().lower()
        except EOFError:
            return False
        if answer not in ("d", "diff"):
            return answer in ("y", "yes")
        _print_diff(installation)


def _sum_up(home: Home, chosen: config.Config, providers: list[Provider]) -> None:
    on = [sentence for provider in providers for sentence in provider.setup.summary(home, chosen)]
    on += [f"{each.label}'s logs are read, which needs no set-up." for each in in_use() if each not in providers]
    choices = list(_choices(chosen))
    on += [choice.benefit for choice in choices if choice.is_on]
    off = [f"{choice.benefit} {choice.how}" for choice in choices if not choice.is_on]
    for heading, sentences in (
        ("Now on", on),
        ("To turn on next, with b in the monitor or `pitboard config set`", off),
    ):
        if sentences:
            print(plain(own_command.respelled(f"\n{heading}:")))
        for sentence in sentences:
            _print_wrapped(sentence, "  - ")
    print(own_command.respelled("\nRun `pitboard` beside your agents. `pitboard doctor` checks all of this."))


def _choices(chosen: config.Config) -> Iterator[_Choice]:
    """Yield the features that a user can turn on, the most useful first."""
    yield _Choice(
        is_on=chosen.budget.action == "rotate",
        benefit="An agent past its budget is rotated without a key press.",
        how="(budget.action rotate)",
    )
    yield _Choice(
        is_on=chosen.plan.has_rules,
        benefit="Agents wait when the plan is short, so that it lasts for your own work.",
        how="(plan.pace true)",
    )
    yield _Choice(
        is_on=chosen.alerts.desktop,
        benefit="The desktop tells you when an agent needs you, even with the monitor closed.",
        how="(alerts.desktop true)",
    )
    yield _Choice(
        is_on=bool(chosen.alerts.command),
        benefit="Alerts reach your phone or a chat.",
        how="(alerts.command COMMAND)",
    )
    if SYSTEM.why_off(Untried.GUARDS):
        return
    yield _Choice(
        is_on=chosen.guards.output.enabled,
        benefit="Long tool output is kept out of the context.",
        how="(guards.output.enabled true, and set up again)",
    )
