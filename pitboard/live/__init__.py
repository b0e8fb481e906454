"""Keeping the ledger and the board current while the monitor is open."""
