"""How long a prompt stays cached."""

from pitboard.providers.registry import DEFAULT, PROVIDERS

# A pause is judged by this many seconds where the provider caches by itself and states no lifetime.
UNSTATED = 300


def lifetime_of_write(provider: str, is_long: bool) -> int | None:
    """Return the seconds for which a write of this kind outlives the last call, or None if the provider states none."""
    lifetimes = PROVIDERS.get(provider, DEFAULT).cache_lifetimes
    if not lifetimes:
        return None
    short, long = lifetimes
    return long if is_long else short


def is_long(provider: str, lifetime: int | None) -> bool:
    """Return whether writes with this lifetime have the higher price."""
    return lifetime is not None and lifetime == lifetime_of_write(provider, is_long=True)
