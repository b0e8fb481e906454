"""One session in detail, as `show` and the session view give it."""
