"""How often the board is red on a history, and how much of the avoidable cost that covers.

python -m benchmarks.warnings FOLDER...
"""

import sys
from collections import Counter

from pitboard.ledger.read import activity, queries
from pitboard.ledger.workspace import Workspace
from pitboard.usage.budgets import ContextUsage, Severity, assess, severity
from pitboard.usage.payback import restart_size


def main(folders: list[str]) -> None:
    workspace = Workspace.open(folders).refresh()
    config = workspace.config
    calls: Counter[Severity] = Counter()
    avoidable = dict.fromkeys(Severity, 0.0)
    for session in queries.sessions(workspace.ledger):
        fresh = ContextUsage(restart_size(session.start_context, config.rotation), provider=session.provider)
        usage, epoch = fresh, 0
        for call in activity.main_calls(workspace.ledger, session.id):
            usage, epoch = (usage if call.epoch == epoch else fresh).after([call], 0), call.epoch
            status = assess(usage, config, workspace.prices)
            level = severity(status, config.budget.worth_usd)
            calls[level] += 1
            avoidable[level] += max(0, status.payback.saving) if status.payback else 0
    print(f"{calls.total():,} calls, and ${sum(avoidable.values()):,.2f} spent on history above the restart size")
    for level in Severity:
        share = avoidable[level] / (sum(avoidable.values()) or 1)
        print(f"{level:9}{calls[level] / (calls.total() or 1):6.1%} of calls{share:8.1%} of that cost")


if __name__ == "__main__":
    main(sys.argv[1:])
