"""What each way of cutting a history saves against Claude Code as shipped, on a plan and in dollars."""

import argparse
from tempfile import TemporaryDirectory

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.replay import policies
from pitboard.reports.replay.trial import PlanUseChange, PolicyOutcome, ReplayTotal, Trial, history_in
from pitboard.support.config import Config
from pitboard.support.home import Home

_LONG = 150  # calls
_IDLE_FROM = 100_000


def outcomes(trial: Trial) -> list[PolicyOutcome]:
    own = policies.own(Config())._replace(name="default budgets")
    cold = own.with_cold_returns()
    before_expiry = cold._replace(name=f"{cold.name} + a cut before the cache expires", idle_from=_IDLE_FROM)
    tried = [own, policies.COLD_RETURNS, cold, before_expiry, *policies.LOWERED_COMPACTIONS, policies.HALF_THE_START]
    return [*map(trial.of, tried), trial.foresight()]


def on_a_plan(shipped: ReplayTotal, total: ReplayTotal) -> str:
    change = PlanUseChange.between(shipped, total)
    return f"{change.expected:+.0%} ({change.reads_free:+.0%}, {change.reads_at_list:+.0%})" if change else ""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.policies", description=__doc__)
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a folder of Claude Code's logs")
    with TemporaryDirectory() as home:
        workspace = Workspace.open(parser.parse_args().paths, Home(home), Config()).refresh()
        workspace.prices = workspace.prices.of_todays_models()
        history = history_in(workspace, Scope())
    trial = Trial(history, Config(), long=_LONG)
    shipped = trial.shipped
    long = sum(each.length >= _LONG for each in history.conversations)
    print(f"{len(history.covered.sessions)} sessions, ${shipped.total.cost:.2f}; {long} long, ${shipped.long.cost:.2f}")
    print("| Policy | Plan | Dollars | Long: plan | Long: dollars |\n" + "|---" * 5 + "|")
    for outcome in outcomes(trial):
        cells = (
            outcome.policy.name,
            on_a_plan(shipped.on_plan, outcome.on_plan),
            f"{outcome.total.cost / shipped.total.cost - 1:+.0%}",
            on_a_plan(shipped.long_on_plan, outcome.long_on_plan),
            f"{outcome.long.cost / shipped.long.cost - 1:+.0%}" if long else "",
        )
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
