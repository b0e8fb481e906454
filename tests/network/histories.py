"""Logs that the tests of metrics and of hosts share."""

DAY = 86_400
KINDS = ("input", "output", "cache_read", "cache_write")


def mixed_history(transcript, rollout):
    """Two providers, three projects, a subagent, a fork's copy and an unpriced model. Gives a log to add to."""
    api, web = transcript(), transcript(cwd="/home/dev/web")
    first = api.call(read=31_000)
    api.subagent("a1").call(model="claude-haiku-4-5", input=7)
    transcript().write(first)
    web.run("Bash", command="make"), web.call(model="llama-9")
    (codex := rollout()).prompt("Index it"), codex.call()
    return api


def reading(rollout, percent, resets_at, at, minutes=300, **usage):
    """A Codex call that brings an official figure."""
    rollout.at = at - 1
    rollout.call(
        limits={"primary": {"used_percent": percent, "window_minutes": minutes, "resets_at": resets_at}}, **usage
    )
