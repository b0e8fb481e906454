"""The extracted handoff of any session in the ledger."""

from pitboard.handoff import store
from pitboard.handoff.compose import Origin, compose
from pitboard.handoff.note import Note
from pitboard.ledger import queries
from pitboard.ledger.database import Ledger
from pitboard.support.errors import PitboardError
from pitboard.support.home import Home


def extract(ledger: Ledger, session: str, goal: str = "") -> Note:
    return compose(_origin(ledger, session), goal=goal)


def saved_or_extracted(home: Home, ledger: Ledger, session: str, last_at: float) -> str:
    """Return the path of a handoff that is newer than the session's last step, and extract one if there is none."""
    if saved := store.saved_since(home, session, last_at):
        return saved
    origin = _origin(ledger, session)
    return store.save_until_log_goes(home, compose(origin), origin.transcript, origin.format)


def _origin(ledger: Ledger, session: str) -> Origin:
    row = queries.session(ledger, session)
    if not row or not row.path or not row.format:
        raise PitboardError("That session has no transcript of its own to build a handoff from.")
    return Origin(row.id, row.path, row.format, row.cwd or "", queries.chain_name(ledger, row.id))
