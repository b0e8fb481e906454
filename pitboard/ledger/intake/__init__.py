"""Bringing the ledger up to date with the logs and the spool."""
