"""Answers from the ledger's history, each as data and as a page that fits any width."""
