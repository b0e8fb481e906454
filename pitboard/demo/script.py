"""What the simulated agents work on."""

from typing import NamedTuple


class ScriptedTurn(NamedTuple):
    prompt: str
    reply: str


class Change(NamedTuple):
    file: str
    before: str
    after: str


class Role(NamedTuple):
    """The work that one simulated agent does."""

    project: str
    title: str
    turns: tuple[ScriptedTurn, ...]  # taken in order, and then again
    model: str
    effort: str
    files: tuple[str, ...]  # that it reads
    changes: tuple[Change, ...]
    check: str  # the command that tests its work
    growth: int = 2000  # tokens a call, on average
    branch: str = "main"
    worktree: str = ""  # its folder, if it is not the project's own
    tasks: tuple[str, ...] = ()

    @property
    def folder(self) -> str:
        return self.worktree or self.project


API = Role(
    project="api",
    title="Fix retry backoff",
    turns=(
        ScriptedTurn(
            "Uploads give up too early when the store is slow. Find out why. Never change the public client API.",
            "The backoff is a flat 100 ms, so all five tries are spent in half a second. Shall I make it exponential?",
        ),
        ScriptedTurn("yes", "The delay now doubles from 100 ms, and a slow store gets 25 seconds in all."),
        ScriptedTurn("Does the batch importer retry the same way?", "No. It has its own loop, with the same fault."),
        ScriptedTurn(
            "Move it to the shared code, and add jitter so that clients don't retry in step",
            "Both now use `retry()`, with full jitter and a cap of 30 seconds.",
        ),
        ScriptedTurn("Note it in the changelog", "It is under Unreleased, with the new longest wait."),
    ),
    model="claude-opus-5-6",
    effort="xhigh",
    files=(
        "client/upload.py",
        "client/store.py",
        "client/session.py",
        "importer/batch.py",
        "importer/queue.py",
        "tests/conftest.py",
        "tests/test_upload.py",
        "logs/slow-store.log",
    ),
    changes=(
        Change(
            "client/retry.py",
            "def delay(attempt: int) -> float:\n    return BASE * 2**attempt\n",
            "def delay(attempt: int) -> float:\n    longest = min(CAP, BASE * 2**attempt)\n"
            "    return random.uniform(0, longest)\n",
        ),
        Change(
            "importer/batch.py",
            "for _ in range(5):\n    if send(batch):\n        break\n",
            "retry(partial(send, batch))\n",
        ),
        Change(
            "tests/test_retry.py",
            "    store.answer_after(seconds=0.2)\n    assert upload(store, FILE).ok\n",
            "    store.answer_after(seconds=20)\n    assert upload(store, FILE).ok\n",
        ),
    ),
    check="pytest -x tests/test_retry.py",
    growth=3000,
    branch="fix/retry",
    tasks=(
        "Find every caller of retry",
        "Move the importer to retry()",
        "Add jitter and a cap to the backoff",
        "Cover slow stores with a test",
        "Note the change in the changelog",
    ),
)
PAGING = Role(
    project="api",
    title="Cursor pagination",
    turns=(
        ScriptedTurn(
            "Replace offset paging with cursors on the list endpoints. Old links must keep working.",
            "Orders and users are paged by signed cursors, and a link with an offset redirects.",
        ),
        ScriptedTurn(
            "What happens if a cursor's row is deleted?", "Paging goes on from the next row. A test now covers it."
        ),
    ),
    model="claude-sonnet-5-6",
    effort="high",
    files=("server/views/users.py", "server/paging.py", "server/models.py", "tests/test_paging.py"),
    changes=(
        Change("server/views/orders.py", "rows = orders[offset : offset + size]\n", "rows = page(orders, cursor)\n"),
        Change("server/paging.py", "return b64encode(key)\n", "return signer.sign(b64encode(key))\n"),
    ),
    check="pytest tests/test_paging.py",
    branch="feat/cursors",
    worktree="api-cursors",
    tasks=("Encode and sign cursors", "Page the orders endpoint", "Page the users endpoint", "Redirect offset links"),
)
BENCH = Role(
    project="bench",
    title="Nightly benchmarks",
    turns=(
        ScriptedTurn(
            "Run the benchmarks and explain any that slowed by more than five percent.",
            "Only the parser did, by 8%: it now compiles its pattern on every call.",
        ),
        ScriptedTurn(
            "Fix that and run it again", "The pattern is compiled once, and the parser is as fast as last week."
        ),
    ),
    model="claude-sonnet-5-6",
    effort="low",
    files=("results/nightly.csv", "results/last-week.csv", "suites/encode.py"),
    changes=(Change("suites/parse.py", "REPEATS = 3\n", "REPEATS = 5\n"),),
    check="make test",
    growth=1100,
)
WEB = Role(
    project="web",
    title="Checkout form",
    turns=(
        ScriptedTurn(
            "Build the checkout form. Use the existing Field component instead of new inputs.",
            "The form has contact, address and payment steps, and keeps what was typed when you go back.",
        ),
        ScriptedTurn("The pay button jumps when an error shows", "Each field now keeps a line free for its error."),
        ScriptedTurn(
            "Now validate the address, postcodes too", "Addresses are checked by country as you leave each field."
        ),
    ),
    model="claude-sonnet-5-6",
    effort="medium",
    files=("src/Field.tsx", "src/Cart.tsx", "src/api/orders.ts", "src/forms.css", "src/Checkout.test.tsx"),
    changes=(
        Change(
            "src/Checkout.tsx", '<input name="postcode" />\n', '<Field name="postcode" error={errors.postcode} />\n'
        ),
        Change("src/forms.css", ".error {\n  color: red;\n}\n", ".error {\n  color: red;\n  min-height: 1lh;\n}\n"),
    ),
    check="npm test",
    growth=2200,
    branch="checkout",
    tasks=("List the postcode formats", "Validate the address", "Test the error states"),
)
DOCS = Role(
    project="docs",
    title="Upgrade guide",
    turns=(
        ScriptedTurn(
            "Write the upgrade guide from the changelog. Keep each step under five lines.",
            "The guide is written, in nine steps.",
        ),
        ScriptedTurn("Add an example to each step", "Each step now shows the code before and after."),
    ),
    model="claude-sonnet-5-6",
    effort="high",
    files=("CHANGELOG.md", "guide/install.md", "guide/config.md"),
    changes=(
        Change("guide/upgrade.md", "## Timeouts\n", "## Timeouts\n\nRename `timeout` to `timeout_seconds`.\n"),
        Change("guide/config.md", "timeout = 30\n", "timeout_seconds = 30\n"),
    ),
    check="make test",
    growth=1500,
)
SEARCH = Role(
    project="search",
    title="Speed up the indexer",
    turns=(ScriptedTurn("Speed up the indexer", "Segments are now merged in parallel."),),
    model="gpt-5.5",
    effort="high",
    files=("src/index.rs", "src/segment.rs"),
    changes=(),
    check="cargo test",
)


def _earlier(role: Role, title: str, branch: str, growth: int, prompt: str, reply: str) -> Role:
    """Return a role for an ended session with one turn, in the same project as `role`."""
    return role._replace(title=title, branch=branch, growth=growth, effort="high", turns=(ScriptedTurn(prompt, reply),))


EARLIER = (
    _earlier(API, "Rate limit headers", "rate-limits", 1800, "Honour Retry-After", "Clients now wait as told."),
    _earlier(WEB, "Dark mode", "dark-mode", 1200, "Add a dark theme", "It follows the system's setting."),
    _earlier(API, "Move to async storage", "async-storage", 1500, "Make the store async", "No call blocks now."),
    _earlier(DOCS, "Tutorial fixes", "main", 1500, "Run the tutorial and fix what fails", "Three steps are mended."),
)

PATTERNS = ("timeout", "TODO", "validate", "deprecated", "import .*retry", "raise \\w+Error")
THOUGHTS = (
    "The callers matter more than the definition, so I should see how they use it.",
    "The tests would not catch this. I need a case that fails first.",
    "The smallest change is in one place, and leaves the interface as it is.",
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

CONFIG = """[alerts]
desktop = false
bell = false

[budget]
task_action = "hold"

[plan]
pace = true
reserve = {reserve}
cache_read_weight = {read_weight}
"""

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
