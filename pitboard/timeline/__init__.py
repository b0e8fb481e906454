"""What happened, in order: from the logs, from what hooks recorded, and from the board as it is now."""
