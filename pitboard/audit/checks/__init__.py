"""The audit's rules. Each module has a `check` that takes the evidence and yields findings."""
