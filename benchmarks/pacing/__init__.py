"""Weeks of agents against a simulated plan, with Pitboard's own pacing decision. docs/pacing.md gives the method."""
