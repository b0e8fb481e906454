import argparse
import time
from collections.abc import Iterable

from pitboard.cli.common import add_reading_options, fresh_workspace, print_json
from pitboard.control import processes
from pitboard.conversation import search
from pitboard.conversation.search import Matches, Query, SearchedLog
from pitboard.ledger import scratch
from pitboard.ledger.logs import sources
from pitboard.ledger.read.queries import find_session
from pitboard.support import config, text
from pitboard.support.errors import PitboardError, UsageError
from pitboard.support.home import Home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("words", nargs="+", metavar="WORDS", help="plain text, in any case; not a pattern")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--session", metavar="S", help="only this session's agent, through all its rotations")
    where.add_argument("--mine", action="store_true", help="only the agent that runs this command")
    parser.add_argument(
        "--limit", type=int, default=search.USUAL, metavar="N", help=f"default {search.USUAL}, at most {search.MOST}"
    )
    add_reading_options(parser)


def run(args: argparse.Namespace) -> int:
    query = Query(" ".join(args.words))
    if not 1 <= args.limit <= search.MOST:
        raise UsageError(f"--limit must be from 1 to {search.MOST}.")
    if args.mine and args.paths:
        raise UsageError("--mine searches only the agent's own logs, so it cannot go with --from.")
    matches = search.search(query, _logs(args), args.limit)
    if args.json:
        rows = [
            {"session": m.session, "at": m.at or None, "text": m.text, "kind": m.kind, "log": m.place.path}
            for m in matches.found
        ]
        print_json(
            {
                "matches": rows,
                "more": matches.has_more,
                "exact": not matches.are_apart,
                "unreadable": matches.unreadable,
            }
        )
    else:
        _print(matches)
    return 0


def _logs(args: argparse.Namespace) -> Iterable[SearchedLog]:
    """Return the logs to search. This writes nothing, so that it works in an agent's sandbox."""
    if args.paths and args.session is None:
        return search.every_log(sources.named_sources(args.paths))
    if args.paths:
        ledger = fresh_workspace(args).ledger
        return search.logs_of_agent(ledger, find_session(ledger, args.session).id)
    home = Home.find()
    usual = sources.usual_sources(config.load(home.config_file))
    if args.session is None and not args.mine:
        return search.every_log(usual)
    ledger = scratch.known_sessions(home, usual)
    if not args.mine:
        return search.logs_of_agent(ledger, find_session(ledger, args.session).id)
    if not (caller := processes.calling(home)):
        raise PitboardError("--mine works only inside an agent that Pitboard's hooks know.", "Use --session instead.")
    return search.logs_of_agent(ledger, caller.session)


def _print(matches: Matches) -> None:
    # By this opening a later search knows the output of this one, and passes over it.
    print(f"pitboard search: {matches.summary}")
    for match in matches.found:
        when = text.clock(match.at, time.time()) if match.at else ""
        print(f"\n{'  '.join(filter(None, (text.short_id(match.session), when, match.what)))}\n  {match.text}")
    for path in matches.unreadable[:5]:
        print(f"\nNot searched, since it has gone or cannot be read: {text.one_line(path, 500)}")
