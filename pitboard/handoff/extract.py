"""The extracted handoff of any session in the ledger."""

from pitboard.handoff.compose import Origin, compose
from pitboard.handoff.note import Note
from pitboard.ledger import queries
from pitboard.ledger.database import Ledger
from pitboard.support.errors import PitboardError


def extract(ledger: Ledger, session: str, goal: str = "") -> Note:
    row = queries.session(ledger, session)
    if not row or not row.path or not row.format:
        raise PitboardError("That session has no transcript of its own to build a handoff from.")
    return compose(Origin(row.id, row.path, row.format, row.cwd or "", queries.chain_name(ledger, row.id)), goal=goal)
