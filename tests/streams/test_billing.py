"""The benchmark's figures are only as good as its mock's bill."""

import pytest

from benchmarks.billing import BYTES_PER_TOKEN, PrefixCache
from tests.rig.mock_api import Request, say

A, B, C = ("a" * 27_000, "b" * 27_000, "c" * 27_000)
EACH = 27_000 / BYTES_PER_TOKEN


def bill(cache, *texts, model="opus"):
    """Tokens read and written, in units of one text."""
    blocks = [{"type": "text", "text": text} for text in texts]
    blocks[-1]["cache_control"] = {"type": "ephemeral"}
    usage = cache.bill(Request(1, {}, {"model": model, "messages": [{"role": "user", "content": blocks}]}), say("ok"))
    return pytest.approx([usage[f"cache_{kind}_input_tokens"] / EACH for kind in ("read", "creation")], abs=0.01)


def test_only_an_unchanged_prefix_of_the_same_model_is_read_from_the_cache():
    cache = PrefixCache()
    assert bill(cache, A) == [0, 1]
    assert bill(cache, A, B) == [1, 1]
    assert bill(cache, A, B, C) == [2, 1]
    assert bill(cache, C, B) == [0, 2]
    assert bill(cache, A, B, model="sonnet") == [0, 2]
