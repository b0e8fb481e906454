"""Reading conversations: searching them, extracting a handoff from a huge one, and opening a long one."""

import asyncio
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

from benchmarks.bench import PITBOARD, Bench, Figure, medians
from benchmarks.corpus import MODELS, Corpus, Thread

_CALLS = 10_000


def _long_session(root: Path) -> Path:
    corpus = Corpus(root, seed=2)
    thread = Thread(corpus, "/home/dev/long", corpus.uuid(), MODELS[0])
    thread.run(_CALLS)
    thread.save(time.time() - thread.clock - 7200)
    return next(root.glob("projects/*/*.jsonl"))


def _extraction(bench: Bench, log: Path) -> tuple[float, float]:
    """Seconds, and MB at the peak."""
    script = (
        "import sys; from pitboard.handoff.compose import *; compose(Origin('s', sys.argv[1], 'claude', '', ''));"
        "print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
    )
    run = bench.run([*PITBOARD[:2], "-c", script, str(log)])
    return run.seconds, int(run.output) / 1024


async def _opening(session: str) -> tuple[float, float, float]:
    """Seconds until the figures show and until the text does, and the longest that a page down took."""
    from pitboard.ledger.workspace import Workspace
    from pitboard.session.view import agent_with
    from pitboard.tui.app import Monitor
    from pitboard.tui.screens.session import SessionScreen
    from pitboard.tui.widgets.conversation_view import ConversationView

    agent = agent_with(workspace := Workspace.open(), session)
    async with Monitor(workspace).run_test(size=(160, 48)) as pilot:
        await pilot.pause(1)
        began = time.perf_counter()
        await pilot.app.push_screen(screen := SessionScreen(agent))
        tasks = screen.query_one(ConversationView)
        while not tasks.view:
            await asyncio.sleep(0.005)
        figures = time.perf_counter() - began
        while not tasks.view.has_text:
            await asyncio.sleep(0.005)
        text, pages = time.perf_counter() - began, []
        for _ in range(10):
            began = time.perf_counter()
            tasks.action_page(1)
            for row in range(tasks.size.height):
                tasks.render_line(row)
            pages.append(time.perf_counter() - began)
        return figures, text, max(pages)


def measure(bench: Bench) -> Iterator[Figure]:
    def search(*arguments: str, **env: str) -> float:
        return bench.run([*PITBOARD, "search", *arguments], **env).seconds

    def first_report() -> float:
        bench.forget()
        return bench.report().seconds

    took = medians(3, report=first_report, rare=lambda: search("quokka"), common=lambda: search("handler"))
    for name in ("rare", "common"):
        yield Figure(
            f"Search of all, a {name} word", took[name] / took["report"], "× report", 1, detail=f"{took[name]:.1f} s"
        )

    log, env = (
        _long_session(bench.live),
        {"CLAUDE_CONFIG_DIR": str(bench.live), "PITBOARD_HOME": str(bench.live / "state")},
    )
    size = f"{log.stat().st_size / 1e6:.0f} MB"
    bench.run([*PITBOARD, "ingest"], **env)
    yield Figure("Search of a 10,000-call session", search("quokka", "--session", log.stem, **env), "s", 1, detail=size)
    with patch.dict(os.environ, bench.env | env, clear=True):
        figures, text, page = asyncio.run(_opening(log.stem))
    yield Figure("Its view opens", figures, "s", 1, detail=f"with its text after {text:.1f} s")
    yield Figure("A page of it is drawn", page * 1000, "ms", 50)

    huge, original = bench.live / "huge.jsonl", log.read_bytes()
    with huge.open("wb") as file:
        for copy in range(-(-(10**9) // len(original))):
            file.write(original.replace(b'uid":"', b'uid":"%d' % copy))
    (_, small), (seconds, large) = _extraction(bench, log), _extraction(bench, huge)
    yield Figure(
        f"Memory to extract 1 GB, against {size}", large / small, "×", 1.5, detail=f"{large:.0f} MB, {seconds:.0f} s"
    )
    shutil.rmtree(bench.live)
