"""Time and weigh Pitboard on a generated 1 GB history. Exits 1 if a figure misses its bound. Needs npm, for ccusage."""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import conversation, corpus, export, hooks, hosts, load, monitor, plugin, readers, reports, scale
from benchmarks.bench import Bench

_PARTS = ("reports", "hooks", "plugin", "monitor", "load", "conversation", "readers", "hosts", "export", "scale")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=_PARTS, help="repeatable; scale needs 13 GB of disk")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the histories here, for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        bench = Bench(folder / "small")
        if not (bench.history / "truth.json").exists():
            truth = corpus.generate(bench.history, megabytes=1000, seed=1, end=time.time() - 7200)
            (bench.history / "truth.json").write_text(json.dumps(truth))
        parts = {
            "reports": lambda: reports.measure(bench, reports.install_ccusage(folder)),
            "hooks": lambda: hooks.measure(bench),
            "plugin": plugin.measure,
            "monitor": lambda: monitor.measure(bench, day=True),
            "load": lambda: load.measure(bench),
            "conversation": lambda: conversation.measure(bench),
            "readers": readers.measure,
            "hosts": lambda: hosts.measure(bench),
            "export": lambda: export.measure(bench),
            "scale": lambda: scale.measure(bench, Bench(folder / "large")),
        }
        missed = False
        for part in args.only or _PARTS:
            bench.forget()
            bench.report()
            print(f"\n{part}", flush=True)
            for figure in parts[part]():
                print(figure, flush=True)
                missed |= figure.missed
    return missed


if __name__ == "__main__":
    sys.exit(main())
