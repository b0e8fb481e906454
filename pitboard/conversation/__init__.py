"""Reading what was said in a session from its logs: step by step, as an outline, or by a search."""
