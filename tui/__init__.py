"""Textual screens and widgets: they draw snapshots and send intents."""
