"""The same history many times over, to see what grows with it."""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import hooks, monitor
from benchmarks.bench import PITBOARD, Bench, Figure, medians

_COPIES = 11  # of 1,917 files, and one more as a single file
# In a small process of its own, since a child's peak starts at its parent's size.
_WEIGH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


def _renamed(data: bytes, copy: int) -> bytes:
    """With ids of its own, of the same length."""
    for prefix in (b'"msg_', b'"toolu_', b'"req_'):
        data = data.replace(prefix + b"01", prefix + b"%02d" % (copy + 2))
    return re.sub(rb'("(?:uuid|sessionId)":")..', rb"\g<1>%02d" % copy, data)


def multiply(source: Path, target: Path) -> None:
    logs = [path.relative_to(source) for path in sorted(source.rglob("*.jsonl"), key=os.path.getmtime)]
    for copy in range(_COPIES):
        for log in logs:
            projects, project, session, *rest = log.parts
            path = target.joinpath(projects, f"{project}-{copy}", f"{copy:02}{session[2:]}", *rest)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_renamed((source / log).read_bytes(), copy))
            _date_like(path, source / log)
    (target / "projects" / "huge").mkdir()
    with (target / "projects" / "huge" / "huge.jsonl").open("wb") as huge:
        for log in logs:
            data = _renamed((source / log).read_bytes(), _COPIES)
            huge.write(re.sub(rb'"sessionId":"[^"]*"', b'"sessionId":"huge"', data))
    truth = json.loads((source / "truth.json").read_text())
    counts = {key: value * (_COPIES + 1) for key, value in truth.items() if key.endswith(("calls", "tokens", "bytes"))}
    (target / "truth.json").write_text(json.dumps(counts))


def _date_like(path: Path, original: Path) -> None:
    os.utime(path, (original.stat().st_atime, original.stat().st_mtime))


def _leave_page_cache(bench: Bench) -> None:
    """Or the small history would be read from memory, and the large one from the disk. macOS has no such call."""
    for path in bench.history.rglob("*.jsonl") if sys.platform == "linux" else ():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(small: Bench, large: Bench) -> Iterator[Figure]:
    if not (large.history / "truth.json").exists():
        multiply(small.history, large.history)

    def first_scan(bench: Bench) -> float:
        bench.forget()
        _leave_page_cache(bench)
        return float(bench.report().seconds / bench.truth["bytes"] * 1e9)

    def peak(bench: Bench) -> float:
        bench.forget()
        return float(bench.run([sys.executable, "-c", _WEIGH, *PITBOARD, "ingest"]).output)

    times = medians(3, small=lambda: first_scan(small), large=lambda: first_scan(large))
    detail = f"{times['large']:.2f} s a GB against {times['small']:.2f}"
    yield Figure("First scan, time a byte", times["large"] / times["small"], "× 1 GB", 1.15, 1, detail)
    before, after = peak(small), peak(large)
    yield Figure("First scan, peak memory of a process", after, "MB", detail=f"{before:.0f} MB on 1 GB")
    yield from hooks.measure(large)
    yield from monitor.measure(large, day=False)
