"""The terms in which a provider describes the instructions and agents that it loads, for the audit."""
