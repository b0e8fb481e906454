"""Other machines on this one's board, over ssh."""
