"""What the simulated agents work on."""

from typing import NamedTuple


class Role(NamedTuple):
    project: str
    title: str
    prompt: str
    model: str
    effort: str
    files: tuple[str, ...]
    check: str
    growth: int = 2000  # tokens a call, on average


API = Role(
    "api",
    "Fix retry backoff",
    "Uploads give up too early when the store is slow. Fix the retry backoff. Never change the public client API.",
    "claude-opus-5-6",
    "xhigh",
    ("client/retry.py", "client/upload.py", "tests/test_retry.py"),
    "pytest -x tests/test_retry.py",
    growth=3900,
)
WEB = Role(
    "web",
    "Checkout form",
    "Build the checkout form with address validation. Use the existing Field component instead of new inputs.",
    "claude-sonnet-5-6",
    "medium",
    ("src/Checkout.tsx", "src/Field.tsx", "src/Checkout.test.tsx"),
    "npm test",
    growth=2800,
)
DOCS = Role(
    "docs",
    "Upgrade guide",
    "Write the upgrade guide from the changelog. Keep each step under five lines.",
    "claude-sonnet-5-6",
    "high",
    ("guide/upgrade.md", "CHANGELOG.md"),
    "make check",
    growth=1500,
)
SEARCH = Role(
    "search",
    "Speed up the indexer",
    "Speed up the indexer",
    "gpt-5.5",
    "high",
    ("src/index.rs", "src/segment.rs"),
    "cargo test",
)
EARLIER = (
    API._replace(title="Rate limit headers", effort="high", growth=1800),
    WEB._replace(title="Dark mode", growth=1200),
    API._replace(title="Move to async storage", growth=1500),
    DOCS._replace(title="Tutorial fixes"),
)

HANDOFF = """## Objective
{prompt}
## Decisions and constraints
- Keep the change small, and cover it with a test.
## Files changed
- `{file}`: the main change.
## Verification
- `{check}` passed before the last edit.
## Failures and open questions
- One edge case has no test yet.
## Next action
Add that test, then run `{check}`."""

CHECKLIST_AGENT = """---
name: reviewer
description: Reviews code
model: opus
---
You review changes for correctness.

## Before you start
1. Read CLAUDE.md

Never edit files.
"""
