"""An audit from start to finish: read the files, join the history, run the checks, then silence, price and rank."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pitboard.audit import checks
from pitboard.audit.costs import Expense, Tariff
from pitboard.audit.evidence import Evidence, Load, all_loads
from pitboard.audit.launches import LaunchHistory, read_history
from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.providers.definitions.findings import FAULTS, RULES, WARNINGS, Finding, unknown_rule
from pitboard.providers.definitions.project import Project
from pitboard.providers.interface import Ability
from pitboard.providers.registry import able_to
from pitboard.reports.unused import unused_in
from pitboard.support.errors import PitboardError

_CHECKS = (checks.check_reads, checks.check_repeats, checks.check_sizes, checks.check_fit)


class Priced(NamedTuple):
    finding: Finding
    cost: Expense | None


class Review(NamedTuple):
    evidence: Evidence
    history: LaunchHistory
    types: list[tuple[Load, Expense]]  # with what each spends, dearest first
    findings: list[Priced]  # what matters most comes first
    warnings: list[Finding]
    silenced: int

    @property
    def project(self) -> Project:
        return self.evidence.project

    def about(self, name: str) -> "Review":
        """Return the review of only one agent type, and the findings that it has or pays for."""

        def concerns(finding: Finding) -> bool:
            return finding.agent == name or any(charge.agent == name for charge in finding.charges)

        return self._replace(
            types=[(load, spend) for load, spend in self.types if load.name == name],
            findings=[priced for priced in self.findings if concerns(priced.finding)],
            warnings=list(filter(concerns, self.warnings)),
        )


def review(workspace: Workspace, directory: Path, period: Scope | None = None, ignore: Iterable[str] = ()) -> Review:
    provider = able_to(Ability.AUDIT)[0]
    if not os.path.isdir(directory):
        raise PitboardError(f"{directory} is not a folder.", f"Give the one that {provider.label} starts in.")
    for rule in workspace.config.audit.ignore:
        if rule not in RULES:
            raise PitboardError(f"{workspace.home.config_file}: audit.ignore: {unknown_rule(rule)}.")
    project = provider.definitions(directory.absolute())
    history = read_history(workspace.ledger, project.folders, (period or Scope())._replace(provider=provider.name))
    evidence = Evidence(project, all_loads(project, history, workspace.prices))
    found = list(project.own_findings(evidence.parts, {name: used.longest for name, used in history.usage.items()}))
    found += (finding for check in _CHECKS for finding in check(evidence))
    found += checks.check_unused(unused_in(workspace, history.sessions, Scope()), project.folders.directory)
    silenced = _silenced(project) | {(rule, None) for rule in (*ignore, *workspace.config.audit.ignore)}
    found += dict.fromkeys(project.folders.reader.problems)
    kept = [finding for finding in found if silenced.isdisjoint({(finding.rule, None), (finding.rule, finding.path)})]
    tariff = Tariff(evidence.loads, history, workspace.prices)
    types = [(load, tariff.spend(load)) for load in evidence.loads.values()]
    return Review(
        evidence,
        history,
        sorted(types, key=lambda pair: (pair[1].per != "week", -(pair[1].usd or 0), pair[0].name)),
        sorted((Priced(each, tariff.of(each)) for each in kept if each.rule not in WARNINGS), key=_rank),
        [finding for finding in kept if finding.rule in WARNINGS],
        len(found) - len(kept),
    )


def _silenced(project: Project) -> set[tuple[str, Path | None]]:
    """Return each rule that a comment switches off, with its file, or with None for every file."""
    reader, silenced = project.folders.reader, set()
    for document in filter(None, reader.documents.values()):
        for scope, rule, line in document.silencers():
            silenced.add((rule, document.path if scope == "ignore" else None))
            if rule not in RULES:
                message = f"This comment silences nothing: {unknown_rule(rule)}."
                reader.report("unknown-value", document.path, line, message, "Mend the name.")
    return silenced


def _rank(priced: Priced) -> tuple[object, ...]:
    """Return a sort key that puts faults, then what was really spent, then what a launch would cost, then what has no
    cost of its own.
    """
    finding, cost = priced
    place = str(finding.path), finding.line, finding.rule
    if finding.rule in FAULTS:
        return 0, FAULTS.index(finding.rule), 0, *place
    if not cost:
        return 3, 0, 0, *place
    tier = 1 if cost.is_own else 4
    if cost.per != "week":
        tier += 1
    return tier, -(cost.usd or 0), -cost.tokens, *place
