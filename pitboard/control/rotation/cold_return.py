"""A prompt to a session whose cache has expired: whether to offer a rotation first, and at what prices.

The bridge runs this as a process of its own, and so never holds the parsers and the prices in its memory.
"""

import sys
import time
from typing import TYPE_CHECKING, NamedTuple

import orjson

from pitboard.control import processes
from pitboard.control.rotation.state import Method, Rotation
from pitboard.providers.hooks import AgentProcess
from pitboard.support import background, text
from pitboard.support.home import Home
from pitboard.support.state_files import decode, encode
from pitboard.usage.weights import DOLLARS, PlanWeights, Unit

if TYPE_CHECKING:
    from pitboard.support.config import Config
    from pitboard.usage.budgets import ContextUsage

_PATIENCE_SECONDS = 2.5  # less than the plugin's
_EXPIRE_SECONDS = 60  # a prompt waits meanwhile


class ColdOffer(NamedTuple):
    asks: bool  # or else the config has already said yes
    context: int
    restart: int
    carrying_on: float  # what the first call takes
    rotating: float
    unit: Unit = DOLLARS

    @property
    def question(self) -> str:
        return f"The cache has expired, so this prompt pays for all {text.tokens(self.context)} again. Rotate first?"

    @property
    def options(self) -> tuple[str, str]:
        return (
            f"Rotate first: {self.unit.words(self.rotating)}, from a handoff",
            f"Carry on: {self.unit.words(self.carrying_on)}, with the whole history",
        )

    def rotation(self, session: str, pid: int, now: float) -> Rotation:
        return Rotation(session, pid, "cold_return", now + _EXPIRE_SECONDS, method=Method.IN_PLACE, extracted=True)


def not_sent(typed: str) -> str:
    """Say why a prompt went back. Dismissing the question, or typing an answer, must not cost the dearer price."""
    why = f', because "{typed}" is neither of the two answers' if typed else ""
    return f"Pitboard did not send this prompt{why}. Send it again to carry on in this conversation."


def decide(usage: "ContextUsage", config: "Config", now: float, plan: PlanWeights | None = None) -> ColdOffer | None:
    from pitboard.usage.budgets import assess
    from pitboard.usage.prices import Prices

    rule = config.rotation
    if rule.on_cold_return == "off" or rule.method != "auto" or usage.cold_at is None or now < usage.cold_at:
        return None
    status = assess(usage, config, Prices(config.prices), plan)
    payback = status.payback
    if not payback or not status.pays_on_cold_return:
        return None
    asks = rule.on_cold_return == "ask"
    return ColdOffer(asks, payback.context, payback.restart, payback.cold_call, payback.fresh_call, status.unit)


def offer_for(home: Home, process: AgentProcess) -> ColdOffer | None:
    import subprocess

    command = background.command("pitboard.control.rotation.cold_return", str(process.pid))
    output = subprocess.check_output(command, env=background.environment(home), timeout=_PATIENCE_SECONDS)
    offer: ColdOffer | None = decode(ColdOffer | None, orjson.loads(output))
    return offer


def _read(home: Home, pid: int) -> ColdOffer | None:
    from pitboard.control.rotation import automatic
    from pitboard.ledger import plan_weights
    from pitboard.support import config
    from pitboard.usage.plan import PlanAccount

    settings, process = config.load(home.config_file), processes.load(home, pid)
    if not process:
        return None
    usage = automatic.latest_usage(home, settings, process)
    if not usage.calls and automatic.calls_after_undo(home, process.session, usage, settings):
        return None  # The preview of the undo gave this very price.
    now = time.time()
    account = PlanAccount.of_folder(settings, process.provider, process.root)
    plan = plan_weights.of_session(home, settings, account, process.session, now)
    return decide(usage, settings, now, plan)


if __name__ == "__main__":
    sys.stdout.buffer.write(encode(_read(Home.find(), int(sys.argv[1]))))
