"""Spend by agent, so that one that was rotated into new sessions is listed once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pitboard.support.text import count
from pitboard.usage.spend import Spend


class AgentSpend(NamedTuple):
    session: str
    name: str
    spend: Spend


def by_agent(sessions: Iterable[AgentSpend], first_sessions: Mapping[str, str]) -> list[AgentSpend]:
    """The dearest first. Each goes by its latest session; `first_sessions` is in the order of the rotations."""
    order, chains = {session: n for n, session in enumerate(first_sessions, 1)}, defaultdict(list)
    for each in sessions:
        chains[first_sessions.get(each.session, each.session)].append(each)
    agents = []
    for chain in chains.values():
        latest = max(chain, key=lambda each: order.get(each.session, 0))
        name = f"{latest.name} ({count(len(chain), 'session')})" if len(chain) > 1 else latest.name
        agents.append(AgentSpend(latest.session, name, Spend.sum(each.spend for each in chain)))
    return sorted(agents, key=lambda agent: (-agent.spend.cost.total, -agent.spend.tokens))
