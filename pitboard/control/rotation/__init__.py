"""Carrying a running agent on from a handoff.

A rotation is a value (state.py) in a small file (records.py). Pure functions move it on: stages.py as the agent's
hooks report, and steps.py between hooks. Whoever calls them, a hook, the worker or an SDK host, then acts.
"""
