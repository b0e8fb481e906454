"""Spend by agent, so that one that was rotated into new sessions is listed once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pitboard.usage.spend import Spend


class AgentSpend(NamedTuple):
    session: str
    name: str
    spend: Spend


def by_agent(sessions: Iterable[AgentSpend], first_sessions: Mapping[str, str]) -> list[AgentSpend]:
    """The dearest first. Each has its first name and its latest id; `first_sessions` is in the rotations' order."""
    order, chains = {session: n for n, session in enumerate(first_sessions, 1)}, defaultdict(list)
    for each in sessions:
        chains[first_sessions.get(each.session, each.session)].append(each)
    agents = []
    for chain in chains.values():
        chain.sort(key=lambda each: order.get(each.session, 0))
        name = chain[0].name + f" ({len(chain):,} sessions)" * (len(chain) > 1)
        agents.append(AgentSpend(chain[-1].session, name, Spend.sum(each.spend for each in chain)))
    return sorted(agents, key=lambda agent: (-agent.spend.cost.total, -agent.spend.tokens))
