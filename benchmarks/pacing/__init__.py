"""Weeks of agents against a simulated plan, with Pitboard's own decision. benchmarks/README.md gives the method."""
