"""How long a prompt stays cached."""

from pitboard.providers.registry import DEFAULT, PROVIDERS

UNSTATED = 300  # seconds; what a pause is judged by where the provider caches by itself and states no lifetime


def lifetime_of_write(provider: str, is_long: bool) -> int | None:
    """Seconds from a thread's last call, given the kind of its latest write. None if the provider does not say."""
    lifetimes = PROVIDERS.get(provider, DEFAULT).cache_lifetimes
    return lifetimes[is_long] if lifetimes else None


def is_long(provider: str, lifetime: int | None) -> bool:
    """Whether writes with this lifetime have the higher price."""
    return lifetime is not None and lifetime == lifetime_of_write(provider, True)
