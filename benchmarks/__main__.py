"""Time and weigh Pitboard on a generated 1 GB history. Exits 1 if a figure misses its bound. Needs npm, for ccusage."""

import argparse
import json
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks import (
    conversation,
    corpus,
    export,
    hooks,
    hosts,
    load,
    monitor,
    plugin,
    readers,
    real_corpus,
    reports,
    scale,
)
from benchmarks.bench import Bench

_PARTS = ("reports", "hooks", "plugin", "monitor", "load", "conversation", "readers", "hosts", "export", "scale")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--only", action="append", choices=_PARTS, help="repeatable; scale needs 13 GB of disk")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the histories here, for the next run")
    parser.add_argument(
        "--logs", type=Path, metavar="DIR", help="measure the reports alone, on 1 GB made from the transcripts here"
    )
    args = parser.parse_args()
    if args.logs and args.only not in (None, ["reports"]):
        parser.error("--logs is for the part `reports` alone.")
    chosen = ["reports"] if args.logs else args.only or _PARTS
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        bench = Bench(folder / (f"from-{args.logs.resolve().name}" if args.logs else "small"))
        if not (bench.history / "truth.json").exists():
            generate = partial(real_corpus.generate, folder=args.logs) if args.logs else corpus.generate
            truth = generate(bench.history, megabytes=1000, seed=1, end=time.time() - 7200)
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
        for part in chosen:
            bench.forget()
            bench.report()
            print(f"\n{part}", flush=True)
            for figure in parts[part]():
                print(figure, flush=True)
                missed |= figure.missed
    return missed


if __name__ == "__main__":
    sys.exit(main())
