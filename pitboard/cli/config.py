import argparse
from difflib import get_close_matches

from pitboard.cli.common import print_json, show
from pitboard.support.config_editing import ValueInForce, plan_edit, split_key, value_typed, values_in_force
from pitboard.support.errors import UsageError
from pitboard.support.home import Home
from pitboard.support.text import one_line
from pitboard.usage.prices import Prices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")
    actions = parser.add_subparsers(dest="action", metavar="ACTION")
    setting = actions.add_parser("set", help="check a value and write it, keeping the file's comments")
    setting.add_argument("key", metavar="KEY", help="as in budget.model_calls")
    setting.add_argument("value", metavar="VALUE", help='40, 150k, true, rotate or ["a", "b"]')
    unsetting = actions.add_parser("unset", help="take a key out, so that its default holds")
    unsetting.add_argument("key", metavar="KEY")


def run(args: argparse.Namespace) -> int:
    path = Home.find().config_file
    if args.action:
        value = value_typed(args.key, args.value) if args.action == "set" else None
        edit = plan_edit(path, {args.key: value})
        Prices(edit.result.prices)  # which refuses a new model with half a price
        if edit.changes:
            edit.apply()
    values = values_in_force(path)
    if args.action:
        parts = split_key(args.key)
        keys, values = [each.key for each in values], [v for v in values if split_key(v.key)[: len(parts)] == parts]
        if not values and not edit.changes:
            close = "".join(f" Did you mean {key}?" for key in get_close_matches(args.key, keys, 1))
            raise UsageError(f"{path} has no {one_line(args.key)}.{close}")
    if args.json:
        rows = [{"key": each.key, "value": each.value, "source": _source(each)} for each in values]
        print_json({"file": path, "values": rows})
    else:
        _print(path, values)
    return 0


def _source(value: ValueInForce) -> str:
    return "file" if value.is_from_file else "default"


def _print(path: str, values: list[ValueInForce]) -> None:
    from rich.console import Group
    from rich.text import Text

    from pitboard.reports.layout import labelled, note

    rows = [
        (Text(_source(each), "cyan" if each.is_from_file else "dim"), Text(one_line(f"{each.key} = {each.text}", 2000)))
        for each in values
    ]
    show(Group(labelled(rows), note(f"The file is {path}.")))
