"""Claude Code's telemetry, received on this machine: it names the calls that reach no transcript."""
