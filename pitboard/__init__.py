"""Pitboard. The public Python API is `pitboard.sdk`; every other module is internal."""

__version__ = "0.3.0"
