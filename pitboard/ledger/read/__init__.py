"""The queries. Nothing here writes."""
