"""Search a history for the best rotation policy: every mix of budgets, with and without cold returns."""

import argparse
from itertools import product

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.layout import change
from pitboard.reports.replay import policies
from pitboard.reports.replay.outcomes import PolicyOutcome, Trial, conversations_in
from pitboard.reports.replay.policies import Policy, PolicyKind
from pitboard.support.config import Budget, Config

_CALLS, _CONTEXTS = (0, 30, 40, 50, 75), (0, 100_000, 150_000, 250_000)
_PAYBACKS, _WARN_AT = (0, 0.75, 1.0, 1.5, 2.0, 3.0), (0.8, 1.0)


def _mixes() -> list[Policy]:
    return [
        Policy(
            f"calls {calls}, context {context}, payback {payback}, warn_at {warn_at}" + ", cold returns" * cold,
            PolicyKind.BUDGETS,
            Budget(model_calls=calls, cached_input_tokens=0, context_tokens=context, payback=payback, warn_at=warn_at),
            cold,
        )
        for calls, context, payback, warn_at, cold in product(_CALLS, _CONTEXTS, _PAYBACKS, _WARN_AT, (False, True))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policies", description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a folder of logs")
    workspace = Workspace.open(parser.parse_args().paths).refresh()
    workspace.config = config = Config()
    covered, conversations = conversations_in(workspace, Scope())
    trial, mixes = Trial(conversations, covered, config, 0), _mixes()

    def show(title: str, outcome: PolicyOutcome) -> None:
        actual, total = trial.actual, outcome.total
        figures = f"{change(actual.cache_read, total.cache_read):>6}{total.cost / actual.cost - 1:>8.1%}"
        print(f"{title:<26}{figures}{outcome.dearer_sessions:>4} dearer  {outcome.policy.name}")

    print(f"{len(mixes)} policies on {len(covered.sessions)} sessions: the change in cached input, and in cost.")
    show("The defaults", trial.of(policies.own(config)))
    for title, tried in (("", mixes), (", half start", [each._replace(halves_start=True) for each in mixes])):
        outcomes = sorted(map(trial.of, tried), key=lambda each: each.total.cost)
        show(f"Cheapest{title}", outcomes[0])
        show(f"None dearer{title}", next(each for each in outcomes if not each.dearer_sessions))
        show(f"Least cached{title}", min(outcomes, key=lambda each: each.total.cache_read))
    show("Foresight", trial.foresight())
    show("Foresight, half start", trial.of(policies.FORESIGHT._replace(halves_start=True)))


if __name__ == "__main__":
    main()
