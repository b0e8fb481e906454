import argparse
from difflib import get_close_matches
from itertools import groupby

from rich.console import Group, RenderableType
from rich.text import Text

from pitboard.cli.common import print_json, show
from pitboard.control import settings
from pitboard.reports.layout import labelled, note
from pitboard.support.config import NOT_SET
from pitboard.support.config_editing import plan_edit, split_key, value_typed
from pitboard.support.config_listing import Entry, declared, in_force, written
from pitboard.support.errors import UsageError
from pitboard.support.home import Home
from pitboard.support.text import one_line

_LONGEST_VALUE = 2000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    showing = actions.add_parser("show", help="explain a setting, or those of a section")
    showing.add_argument("key", metavar="KEY", help="as in plan.pace, or plan")
    setting = actions.add_parser("set", help="check a value and write it, keeping the file's comments")
    setting.add_argument("key", metavar="KEY", help="as in budget.model_calls")
    setting.add_argument("value", metavar="VALUE", help='40, 150k, true, rotate or ["a", "b"]')
    unsetting = actions.add_parser("unset", help="take a key out, so that its default holds")
    unsetting.add_argument("key", metavar="KEY")


def run(args: argparse.Namespace) -> int:
    home = Home.find()
    has_changed = args.action in ("set", "unset") and _change(home, args)
    entries = in_force(home.config_file)
    if args.action:
        entries = _under(args.key, entries)
        if not entries and args.action == "show":
            entries = _under(args.key, declared())
        if not entries and not has_changed:
            close = get_close_matches(args.key, [entry.key for entry in declared()], 1)
            cure = f"Did you mean {close[0]}?" if close else "`pitboard config` lists them."
            raise UsageError(f"There is no setting {one_line(args.key)}. {cure}")
    if args.action != "show":
        entries = [entry for entry in entries if entry.is_set]
    if args.json:
        print_json({"file": home.config_file, "values": [_as_json(entry) for entry in entries]})
    elif args.action:
        show(Group(*map(_explained, entries), note(f"The file is {home.config_file}.")))
    else:
        ending = f"The file is {home.config_file}. `pitboard config show KEY` explains a setting."
        show(Group(*_by_section(entries), note(ending)))
    return 0


def _change(home: Home, args: argparse.Namespace) -> bool:
    """Set or unset the key, and tell whether that changed the file."""
    value = value_typed(args.key, args.value) if args.action == "set" else None
    edit = plan_edit(home.config_file, {args.key: value})
    if edit.changes:
        settings.save(home, edit)
    return edit.changes


def _under(key: str, entries: list[Entry]) -> list[Entry]:
    parts = split_key(key)
    return [entry for entry in entries if entry.parts[: len(parts)] == parts]


def _source(entry: Entry) -> str:
    return "file" if entry.is_from_file else "default"


def _as_json(entry: Entry) -> dict[str, object]:
    return {
        "key": entry.key,
        "value": entry.value if entry.is_set else None,
        "source": _source(entry),
        "default": None if entry.default == NOT_SET else entry.default,
        "choices": entry.rule.choices,
        "help": entry.help,
    }


def _row(entry: Entry) -> tuple[Text, Text]:
    source = Text(_source(entry).ljust(len("default")), "cyan" if entry.is_from_file else "dim")
    return source, Text(one_line(f"{entry.key} = {written(entry.value)}", _LONGEST_VALUE))


def _explained(entry: Entry) -> RenderableType:
    takes = f"It takes {entry.rule.wanted}. Default: {written(entry.default)}.\n"
    return labelled([_row(entry), ("", entry.help), ("", note(takes))])


def _by_section(entries: list[Entry]) -> list[RenderableType]:
    parts: list[RenderableType] = []
    for about, group in groupby(entries, lambda entry: entry.section.help):
        parts += [Text(about, "bold"), labelled([_row(entry) for entry in group]), ""]
    return parts
