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
    branch: str = "main"
    worktree: str = ""  # its folder, if it is not the project's own
    tasks: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        return self.worktree or self.project


API = Role(
    "api",
    "Fix retry backoff",
    "Uploads give up too early when the store is slow. Fix the retry backoff. Never change the public client API.",
    "claude-opus-5-6",
    "xhigh",
    ("client/retry.py", "client/upload.py", "tests/test_retry.py"),
    "pytest -x tests/test_retry.py",
    growth=5200,
    branch="fix/retry",
    tasks=(
        "Find every caller of retry",
        "Reproduce the early give-up",
        "Add jitter and a cap to the backoff",
        "Cover slow stores with a test",
        "Note the change in the changelog",
    ),
)
PAGING = Role(
    "api",
    "Cursor pagination",
    "Replace offset paging with cursors on the list endpoints. Old links must keep working.",
    "claude-sonnet-5-6",
    "high",
    ("server/views/orders.py", "server/paging.py", "tests/test_paging.py"),
    "pytest tests/test_paging.py",
    branch="feat/cursors",
    worktree="api-cursors",
    tasks=("Encode and sign cursors", "Page the orders endpoint", "Page the users endpoint", "Redirect offset links"),
)
BENCH = Role(
    "bench",
    "Nightly benchmarks",
    "Run the benchmarks and explain any that slowed by more than five percent.",
    "claude-sonnet-5-6",
    "low",
    ("results/nightly.csv", "suites/parse.py"),
    "make test",
    growth=900,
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
    branch="checkout",
    tasks=("Lay out the form", "Validate the address", "Test the error states"),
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
    API._replace(title="Rate limit headers", effort="high", growth=1800, branch="rate-limits"),
    WEB._replace(title="Dark mode", growth=1200, branch="dark-mode"),
    API._replace(title="Move to async storage", growth=1500, branch="async-storage"),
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
