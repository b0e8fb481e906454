"""OpenCode's database, and the files that it kept before that."""
