"""The guards that need the plugin: deferring tools, and a digest of a failing command's output."""

from pitboard.control import processes
from pitboard.control.bridge_protocol import Do, GuardsInForce, Order
from pitboard.parsers.base import Json
from pitboard.providers.plugin import Plugin
from pitboard.providers.registry import PROVIDERS
from pitboard.support.config_shortcut import Feature, config_for
from pitboard.support.home import Home


def in_force(home: Home) -> Order:
    """Tell the plugin which of these guards are on."""
    config = config_for(home, Feature.GUARDS)
    if not config:
        return Order()
    output = config.guards.output
    limit = output.limit_chars if output.enabled else 0
    return Order(guards=GuardsInForce(config.guards.tools.deferred, limit))


def after_failure(home: Home, plugin: Plugin, payload: Json) -> Order:
    """Order a digest in place of a failing command's output, if that is long."""
    from pitboard.control.guards import output  # Most sessions never need it, nor its memory.

    config = config_for(home, Feature.GUARDS)
    process = processes.load(home, plugin.pid)
    failure = plugin.failed_output(payload)
    if not config or not config.guards.output.enabled or not process or not failure:
        return Order()
    hooks = PROVIDERS[process.provider].hooks
    digest = output.bounded_failure(home, config.guards.output, hooks, process, failure)
    return Order(Do.DIGEST, digest) if digest else Order()
