"""Which warnings are news. Each is told once, and again only after a snooze."""

from typing import NamedTuple

from pitboard.board.model import ENDED, Board
from pitboard.support import text


class Alert(NamedTuple):
    title: str
    message: str
    rings: bool


class Alerts:
    def __init__(self, since: float) -> None:
        """What was already so at `since` is on the board for anyone who has just opened it."""
        self._since = since
        self._told: dict[tuple[object, ...], bool] = {}  # with whether it rang
        self._first = True

    def news(self, board: Board) -> list[Alert]:
        standing = self._of_agents(board) | self._of_plans(board)
        fresh = [
            alert
            for key, alert in standing.items()
            if (key not in self._told or alert.rings > self._told[key]) and not (self._first and key[0] == "plan")
        ]
        # A forecast comes and goes with the pace, so a plan's warning is remembered until its reset.
        kept = {key: rang for key, rang in self._told.items() if key[0] == "plan"}
        self._told = kept | {key: alert.rings or self._told.get(key, False) for key, alert in standing.items()}
        self._first = False
        return list({alert.title: alert for alert in reversed(fresh)}.values())

    def _of_agents(self, board: Board) -> dict[tuple[object, ...], Alert]:
        return {
            (agent.id, gauge.budget): Alert(
                agent.name, "; ".join(filter(None, (gauge.words, agent.budget_status.advice))), agent.budget_status.pays
            )
            for agent in board.agents
            if agent.state != ENDED and (agent.usage.last_call_at or 0) >= self._since
            if not agent.snoozed_until
            for gauge in agent.budget_status.warnings
        }

    def _of_plans(self, board: Board) -> dict[tuple[object, ...], Alert]:
        return {
            ("plan", meter.provider, meter.account, meter.minutes, round(meter.resets_at / 3600)): Alert(
                f"{meter.owner} {meter.window} plan",
                f"{text.percent(meter.percent)}, {meter.forecast(board.now)}",
                True,
            )
            for meter in board.meters
            if meter.warns(board.config.plan.warn_at)
        }
