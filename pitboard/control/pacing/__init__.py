"""Holding agents before their next model call, by hand or so that the plan lasts. docs/pacing.md gives the rules."""
