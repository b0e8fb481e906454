"""Claude Code's settings that change what it uses. tests/e2e/test_actions.py tries each on the real one."""

from pitboard.parsers.base import Json, mapping, number, string
from pitboard.providers.claude import loaded, settings, versions
from pitboard.providers.claude.plugin import installing
from pitboard.providers.levers import CheaperModel, Levers

_NEXT_CHEAPER = {"fable": "opus", "mythos": "opus", "opus": "sonnet"}
_UP_TO_HIGH = ("low", "medium", "high")
_LONG_WINDOW = "[1m]"


class ClaudeLevers(Levers):
    def __init__(self, root: str) -> None:
        self._root = root
        self.file = settings.file_in(root)
        self._settings = settings.read(self.file)
        self._variables = mapping(self._settings.get("env"))

    def cheaper_than(self, model: str) -> CheaperModel | None:
        for own, cheaper in _NEXT_CHEAPER.items():
            if own in model.lower():
                return CheaperModel(own, own.title(), cheaper, cheaper.title())
        return None

    def default_model(self, step: CheaperModel) -> Json:
        chosen = string(self._settings.get("model")).lower()
        # With another default, the dear model was picked for those sessions, and a setting would not change that.
        is_the_default = chosen in ("", "default", "best") or (step.own in chosen and chosen != "opusplan")
        if "ANTHROPIC_MODEL" in self._variables or not is_the_default:
            return {}
        if chosen.endswith(_LONG_WINDOW):
            return {"model": step.name + _LONG_WINDOW}
        return {"model": step.name}

    def high_effort(self, models: list[str]) -> Json:
        """Return a setting for each model, as /effort saves it. The newest models ignore a plain `effortLevel`."""
        if "CLAUDE_CODE_EFFORT_LEVEL" in self._variables:
            return {}
        saved = mapping(self._settings.get("modelSettings"))
        higher = [model for model in models if mapping(saved.get(model)).get("effortLevel") not in _UP_TO_HIGH]
        if not higher:
            return {}
        return {"modelSettings": {model: {"effortLevel": "high"} for model in higher}}

    def normal_speed(self) -> Json:
        return {"fastMode": False} if self._settings.get("fastMode") is True else {}

    def long_cache(self) -> Json:
        return {} if self._settings.get("promptCacheTtl") == "1h" else {"promptCacheTtl": "1h"}

    def compaction_window(self) -> int | None:
        return int(number(self._settings.get("autoCompactWindow")) or 0) or None

    def compaction(self, window: int) -> Json:
        overrules = ("CLAUDE_CODE_AUTO_COMPACT_WINDOW", "DISABLE_AUTO_COMPACT", "DISABLE_COMPACT")
        if self._settings.get("autoCompactEnabled") is False or any(name in self._variables for name in overrules):
            return {}
        # /autocompact saves a window for one model, which overrules the general one.
        saved = mapping(self._settings.get("modelSettings"))
        larger = [model for model in saved if (number(mapping(saved[model]).get("autoCompactWindow")) or 0) > window]
        setting: Json = {"autoCompactWindow": window}
        if larger:
            setting["modelSettings"] = {model: {"autoCompactWindow": window} for model in larger}
        return setting

    def output_hooks(self) -> Json:
        installed = settings.installed_hooks(self._settings)
        if not installed:
            return {}
        wanted = settings.with_ours({}, {}, versions.to_fit(self._root).number, bound_output=True)["hooks"]
        missing = [event for event in settings.OUTPUT_EVENTS if event in wanted and event not in installed]
        return {"hooks": {event: wanted[event] for event in missing}} if missing else {}

    def deferrable_tools(self, log: str) -> dict[str, int]:
        return loaded.deferrable_tools(log)

    def can_defer_tools(self) -> bool:
        return installing.can_defer_tools(self._root)
