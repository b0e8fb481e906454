"""What was said and done in a session, read from its logs when it is asked for and never stored."""
