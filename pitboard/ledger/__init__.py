"""The SQLite ledger: finding logs, reading what was appended to them, and querying the result."""
