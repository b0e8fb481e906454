"""Ids that a relay gives to many responses. Once one log shows that, all that hold the id are read again."""

from collections.abc import Collection, Iterable

from pitboard.ledger.database import Ledger
from pitboard.ledger.store.copies import listed
from pitboard.parsers.events import REPORTED, STREAM_RANK


def known(ledger: Ledger) -> frozenset[str]:
    return frozenset(key for (key,) in ledger.execute("SELECT id FROM reused_ids"))


def in_conflict(ledger: Ledger, shared: Collection[str]) -> set[str]:
    """Return the shared ids that finished at other times and with other input, as no copy does."""
    if not shared:
        return set()
    rows = ledger.execute(
        f"""SELECT id FROM calls_copies WHERE id IN (SELECT value FROM json_each(?))
            AND log > 0 AND rank < {STREAM_RANK} AND context AND stop NOT IN ('', '{REPORTED}')
            GROUP BY id HAVING min(context) < max(context) AND min(at) < max(at)""",
        (listed(shared),),
    )
    return {key for (key,) in rows}


def learn(ledger: Ledger, ids: Iterable[str]) -> None:
    for key in ids:
        ledger.execute("INSERT OR IGNORE INTO reused_ids VALUES (?)", (key,))
        holding = "SELECT log FROM calls WHERE id = :id UNION SELECT log FROM calls_copies WHERE id = :id"
        ledger.execute(f"UPDATE logs SET parser = 0 WHERE id IN ({holding})", {"id": key})
