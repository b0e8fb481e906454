"""The Python side of a provider's plugin: one small process that lives as long as its session, and answers it."""
