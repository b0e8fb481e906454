import argparse
import sys
import threading
import time
from importlib.resources import files
from typing import TYPE_CHECKING

from pitboard.cli.common import fresh_workspace
from pitboard.network.metrics.families import MetricSource
from pitboard.network.metrics.prometheus import ListenAddress, MetricsServer, as_text
from pitboard.support.errors import PitboardError, UsageError, extra_cure
from pitboard.support.text import plain

if TYPE_CHECKING:
    from pitboard.network.metrics.push import Pusher


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--once", action="store_true", help="print Prometheus text; with --otlp, push once")
    parser.add_argument("--listen", metavar="ADDRESS", help="serve it on this port of loopback, or on HOST:PORT")
    parser.add_argument("--otlp", metavar="URL", help="push to this OTLP/HTTP receiver")
    parser.add_argument("--every", type=float, default=60, metavar="SECONDS", help="between pushes (default 60)")
    projects = parser.add_mutually_exclusive_group()
    projects.add_argument("--projects", type=int, default=20, metavar="N", help="name this many at most (default 20)")
    projects.add_argument("--no-projects", dest="projects", action="store_const", const=0, help="leave projects out")
    parser.add_argument("--rules", action="store_true", help="print recording and alert rules for Prometheus")
    parser.add_argument("--from", dest="paths", action="append", metavar="PATH", help="read only this file or folder")


def run(args: argparse.Namespace) -> int:
    _check(args)
    if args.rules:
        print(files("pitboard.network.metrics").joinpath("rules.yml").read_text("utf-8"), end="")
        return 0
    address = ListenAddress.parse(args.listen) if args.listen is not None else None
    pusher = _pusher(args.otlp) if args.otlp is not None else None
    figures = MetricSource(fresh_workspace(args), args.projects)
    if args.once:
        if pusher:
            pusher.push(figures.read())
        else:
            print(as_text(figures.read()), end="")
    elif address:
        with MetricsServer(address, figures.read, _say) as server:
            _say(f"Serving {server.url}" + ("" if server.is_private else ", to anyone who can reach this machine."))
            if pusher:
                threading.Thread(target=_keep_pushing, args=(pusher, figures, args.every), daemon=True).start()
            server.serve_forever(poll_interval=3600)
    elif pusher:
        _keep_pushing(pusher, figures, args.every)
    return 0


def _check(args: argparse.Namespace) -> None:
    exports = args.once or args.listen is not None or args.otlp is not None
    if exports == args.rules or (args.once and args.listen is not None):
        raise UsageError("Choose --once, --listen ADDRESS, --otlp URL or --rules.", "Only --otlp goes with another.")
    if not 1 <= args.every <= 86_400:
        raise UsageError(f"--every {args.every:g} is out of range.", "Give 1 to 86400 seconds.")
    if not 0 <= args.projects <= 1000:
        raise UsageError(f"--projects {args.projects} is out of range.", "Give 0 to 1000.")


def _pusher(url: str) -> "Pusher":
    try:
        from pitboard.network.metrics.push import Pusher
    except ImportError:
        raise PitboardError("--otlp needs the otel extra.", extra_cure("otel")) from None
    return Pusher(url)


def _keep_pushing(pusher: "Pusher", figures: MetricSource, seconds: float) -> None:
    """Push the figures at an interval, and say only when that starts or stops working."""
    worked = None
    while True:
        began = time.monotonic()
        try:
            pusher.push(figures.read())
            works, words = True, f"Pushing to {pusher.host} every {seconds:g} s."
        except (PitboardError, OSError) as error:
            works, words = False, str(error)
        if works != worked:
            _say(words)
        worked = works
        time.sleep(max(0, began + seconds - time.monotonic()))


def _say(words: str) -> None:
    print(f"pitboard: {plain(words)}", file=sys.stderr, flush=True)
