"""What agent definitions and rules cost, and what to do about it."""
