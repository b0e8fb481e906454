"""How often the board is red on a history, and how much of the avoidable cost that covers.

python -m benchmarks.warnings FOLDER...
"""

import sys
from collections import Counter
from collections.abc import Iterator

from pitboard.ledger.fixed_start import compaction_point
from pitboard.ledger.read import activity, queries
from pitboard.ledger.read.queries import SessionRow
from pitboard.ledger.workspace import Workspace
from pitboard.usage.budgets import ContextUsage, Severity, assess, context_window, severity
from pitboard.usage.payback import restart_size


def _after_each_call(workspace: Workspace, session: SessionRow) -> Iterator[ContextUsage]:
    """Yield the session's usage as the board would have seen it after each call of its main thread."""
    fresh = ContextUsage(restart_size(session.start_context, workspace.config.rotation), provider=session.provider)
    usage = fresh
    epoch = 0
    peak = 0
    for call in activity.main_calls(workspace.ledger, session.id):
        if call.epoch != epoch:
            usage = fresh
            epoch = call.epoch
        usage = usage.after([call], 0)
        peak = max(peak, call.context)
        price = workspace.prices.of(usage.model)
        window = context_window(session.window, usage.context, price.window if price else None, peak)
        point = compaction_point(
            workspace.home, session.provider, session.root, session.id, window.tokens, usage.context
        )
        yield usage._replace(compacts_at=point)


def main(folders: list[str]) -> None:
    workspace = Workspace.open(folders).refresh()
    config = workspace.config
    calls: Counter[Severity] = Counter()
    avoidable = dict.fromkeys(Severity, 0.0)
    for session in queries.sessions(workspace.ledger):
        for usage in _after_each_call(workspace, session):
            status = assess(usage, config, workspace.prices)
            level = severity(status, config.budget)
            calls[level] += 1
            if status.payback:
                avoidable[level] += max(0, status.payback.saving)
    print(f"{calls.total():,} calls, and ${sum(avoidable.values()):,.2f} spent on history above the restart size")
    for level in Severity:
        share = avoidable[level] / (sum(avoidable.values()) or 1)
        print(f"{level:9}{calls[level] / (calls.total() or 1):6.1%} of calls{share:8.1%} of that cost")


if __name__ == "__main__":
    main(sys.argv[1:])
