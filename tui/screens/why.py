"""The Why tab."""

from rich.console import RenderableType

from pitboard.ledger.read.queries import Scope
from pitboard.ledger.workspace import Workspace
from pitboard.reports.why.page import why_page
from pitboard.tui.screens.report_tab import ReportTab


class WhyTab(ReportTab):
    TITLE = "Why"
    PERIODS = ("5h", "8h", "24h", "7d", "30d", "all")
    FIRST_PERIOD = 1

    def build(self, workspace: Workspace, scope: Scope) -> RenderableType:
        return why_page(workspace, scope)
