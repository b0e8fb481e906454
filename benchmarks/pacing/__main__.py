"""Simulate pacing, and compare it with other brakes. Exits 1 if a figure misses its bound."""

import argparse
import sys
from pathlib import Path

from benchmarks.pacing import figures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pacing", description=__doc__)
    parser.add_argument("sessions", nargs="?", type=Path, help="a folder of real logs; without one, work is generated")
    parser.add_argument("--seed", type=int, default=1, help="for the order of the sessions and the meter's delays")
    parser.add_argument("--in-dollars", action="store_true", help="pace by API prices, to compare with weights")
    args = parser.parse_args()
    runs = figures.simulate(args.sessions, args.seed, args.in_dollars)
    found = list(figures.of(runs))
    print(figures.table(runs), "", *found, sep="\n")
    return any(figure.missed for figure in found)


if __name__ == "__main__":
    sys.exit(main())
