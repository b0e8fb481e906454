"""Runs of Claude Code 2.1.358 against a mock, trimmed, each with the totals that the mock served."""

import json
from contextlib import closing
from pathlib import Path

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.breakdown import breakdown

RECORDED = Path(__file__).parent / "recorded"
NAMES = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}


def load(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def save(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def tokens(figures):
    """From a report's row, a meter's usage or the mock's totals."""
    figures = figures._asdict() if isinstance(figures, tuple) else figures
    return {ours: figures.get(ours, figures.get(theirs)) for ours, theirs in NAMES.items()}


class Scenario:
    def __init__(self, folder):
        self.folder = folder
        self.truth = json.loads((folder / "truth.json").read_text())
        self.served = tokens(self.truth["total"])
        self.stream = next(folder.glob("s[td][rk]*.jsonl"), None)
        self.telemetry = next(folder.glob("otlp.jsonl"), None)
        self.transcripts = sorted(folder.glob("projects/**/*.jsonl"))

    def __repr__(self):
        return self.folder.name


SCENARIOS = {folder.name: Scenario(folder) for folder in sorted(RECORDED.iterdir()) if folder.is_dir()}


class Arrivals:
    """A user's folders, into which a scenario's files arrive while one ledger follows them."""

    def __init__(self, root):
        self.root = root
        (root / "pitboard").mkdir(parents=True, exist_ok=True)
        (root / "pitboard" / "config.toml").write_text(f"[sources]\nstreams = [{str(root / 'captures')!r}]\n")

    def append(self, scenario, source, data):
        place = source.relative_to(scenario.folder)
        path = self.root / ("claude" if place.parts[0] == "projects" else "captures") / place
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
        self.report()

    def in_order(self, scenario, sources):
        for source in sources:
            self.append(scenario, source, source.read_bytes())

    def in_pieces(self, scenario, sources, random):
        """Cut anywhere, even inside a line, and interleaved."""
        left = {source: source.read_bytes() for source in sources}
        while left:
            source = random.choice(list(left))
            cut = random.randint(1, source.stat().st_size // 3)
            self.append(scenario, source, left[source][:cut])
            left[source] = left[source][cut:]
            left = {source: rest for source, rest in left.items() if rest}

    def report(self, by="model"):
        workspace = Workspace.open()
        with closing(workspace.ledger):
            return breakdown(workspace.refresh(), by, Scope()).as_json()

    def check(self, scenario):
        for by in ("model", "session"):
            report = self.report(by)
            served = {key: tokens(row) for key, row in scenario.truth[f"by_{by}"].items()}
            assert {row["key"]: tokens(row) for row in report["rows"]} == served
        assert report["skipped_lines"] == report["totals"]["unfinished_calls"] == 0
        return report
