"""The board's receipt: what rotating has saved in each open window, and in dollars where no plan pays."""

from pitboard.board.meters import Meters
from pitboard.ledger.read import rotations
from pitboard.ledger.workspace import Workspace
from pitboard.reports import receipt
from pitboard.reports.rotation_savings import Entry
from pitboard.usage.plan import LONGEST_WINDOW, PlanAccount, PlanMeter

_REFRESH_SECONDS = 60


class Receipts:
    def __init__(self, workspace: Workspace, meters: Meters) -> None:
        self._workspace = workspace
        self._meters = meters
        self._entries: dict[PlanAccount | None, list[Entry]] = {}  # None is for all that no plan pays for
        self._basis: object = None

    def refresh(self, now: float) -> None:
        """Work out the last week's entries again, once a minute or after a rotation."""
        if self._workspace.is_partial:
            return
        basis = now // _REFRESH_SECONDS, rotations.count(self._workspace.ledger), self._meters.read_weights()
        if basis == self._basis:
            return
        meters = self._meters
        self._entries = receipt.by_payer(self._workspace, now - LONGEST_WINDOW, meters.weights_of, meters.account)
        self._basis = basis

    def on_meter(self, meter: PlanMeter) -> PlanMeter:
        """Return the meter with the points that its window has saved, if there was a rotation and a scale is known."""
        account = PlanAccount(meter.provider, meter.account)
        weights = self._meters.weights(account)
        scale = weights and weights.scale(meter.minutes)
        began = meter.resets_at - meter.minutes * 60
        amounts = [entry.amount for entry in self._entries.get(account, ()) if entry.at >= began]
        return meter._replace(saved=scale * sum(amounts)) if scale and amounts else meter

    def usd_without_plan(self) -> float | None:
        amounts = [entry.amount for entry in self._entries.get(None, ())]
        return sum(amounts) if amounts else None
