"""Codex's settings that change what it uses. tests/e2e/test_actions.py tries each on the real one."""

from pitboard.parsers.base import Json
from pitboard.providers.codex import settings
from pitboard.providers.levers import CheaperModel, Levers

# Codex has no aliases. This is the newest of the mid-priced models that it lists.
_MID_PRICED = "gpt-6.2-sol"
_DEARER = ("-astra", "-5.6-sol", "-5.5")  # the endings of their names
_UP_TO_HIGH = ("none", "minimal", "low", "medium", "high")
_FAST_TIERS = ("fast", "priority")


class CodexLevers(Levers):
    def __init__(self, root: str) -> None:
        self.file = settings.file_in(root)
        self._settings = settings.read(root)

    def cheaper_than(self, model: str) -> CheaperModel | None:
        return CheaperModel(model, model, _MID_PRICED, _MID_PRICED) if model.endswith(_DEARER) else None

    def default_model(self, step: CheaperModel) -> Json:
        return {"model": step.name} if self._settings.get("model", step.own) == step.own else {}

    def high_effort(self, models: list[str]) -> Json:
        # Codex's own defaults are lower, so with no setting a top effort was asked for in those sessions alone.
        if self._settings.get("model_reasoning_effort", "high") in _UP_TO_HIGH:
            return {}
        return {"model_reasoning_effort": "high"}

    def normal_speed(self) -> Json:
        return {"service_tier": "default"} if self._settings.get("service_tier") in _FAST_TIERS else {}
