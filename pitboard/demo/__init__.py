"""Simulated agents. They write real logs and answer the real hooks, so the monitor cannot tell the difference."""
