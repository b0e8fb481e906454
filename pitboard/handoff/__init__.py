"""The note that lets a fresh session carry on: its format, its sources and its size."""
