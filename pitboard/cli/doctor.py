import argparse
import textwrap
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from pitboard.cli.common import print_json
from pitboard.cli.doctor_checks import examine
from pitboard.providers.verdicts import FAILED, OK, WARNING, Verdict
from pitboard.support import own_command
from pitboard.support.home import Home
from pitboard.support.text import count, plain

_MARKS = {OK: ("✓", "green"), WARNING: ("▲", "yellow"), FAILED: ("✗", "red")}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> int:
    verdicts = [v._replace(message=_shown(v.message), cure=_shown(v.cure)) for v in examine(Home.find())]
    failed = any(verdict.status == FAILED for verdict in verdicts)
    if args.json:
        print_json({"ok": not failed, "checks": [v._asdict() | {"cure": v.cure or None} for v in verdicts]})
    else:
        console = Console(soft_wrap=True)
        console.print(*_page(verdicts, console.width), sep="\n")
    return int(failed)


def _shown(words: str) -> str:
    return plain(own_command.respelled(words))


def _page(verdicts: list[Verdict], width: int) -> Iterator[Text]:
    def indented(words: str, style: str) -> Text:
        """Wrap and indent words. A path is never broken, so that it can be copied."""
        wrapper = textwrap.TextWrapper(width, "  ", "  ", break_long_words=False, break_on_hyphens=False)
        return Text("\n".join(map(wrapper.fill, words.splitlines())), style)

    for verdict in verdicts:
        mark, colour = _MARKS[verdict.status]
        yield Text.assemble((mark, colour), " ", (verdict.check, "bold"))
        yield indented(verdict.message, "dim" if verdict.status == OK else "")
        if verdict.cure:
            yield indented(f"→ {verdict.cure}", colour)
    failures, warnings = (sum(verdict.status == status for verdict in verdicts) for status in (FAILED, WARNING))
    totals = [count(number, noun) for number, noun in ((failures, "failure"), (warnings, "warning")) if number]
    yield Text(f"\n{', '.join(totals) or 'All is well'}.")
