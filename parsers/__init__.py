"""Bytes in, typed events out. One module a format; nothing here imports the rest of Pitboard."""
