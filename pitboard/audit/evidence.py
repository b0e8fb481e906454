"""What the checks look at, worked out once."""

from dataclasses import dataclass
from functools import cached_property

from pitboard.audit.copies import Copy, Originals
from pitboard.audit.loads import Load
from pitboard.audit.mentions import ReadOrder, read_orders
from pitboard.audit.sections import Split, split_body
from pitboard.providers.definitions.project import AgentDefinition, Parts, Project


@dataclass
class Evidence:
    project: Project
    loads: dict[str, Load]

    @cached_property
    def orders(self) -> dict[AgentDefinition, list[ReadOrder]]:
        return {agent: read_orders(self.project, agent) for agent in self.project.agents}

    @cached_property
    def rules(self) -> Originals:
        projects_last = sorted(self.project.at_launch, key=lambda instruction: instruction.origin == "project")
        return Originals((instruction.document, instruction.blocks) for instruction in projects_last)

    @cached_property
    def copies(self) -> dict[AgentDefinition, list[Copy]]:
        """The blocks of each body that the agent is also sent in a rule or a preloaded skill."""
        found = {}
        for agent in self.project.agents:
            skills = Originals((skill, skill.blocks) for skill in agent.skills)
            sources = [self.rules, skills] if agent.loads_rules else [skills]
            matches = ([source.find(block) for source in sources] for block in agent.document.blocks)
            found[agent] = [copy for each in matches if (copy := next(filter(None, each), None))]
        return found

    @cached_property
    def splits(self) -> dict[AgentDefinition, Split]:
        found = {}
        for agent, orders in self.orders.items():
            loaded = self.loads[agent.name].files.keys()
            reads = {order.block for order in orders if order.says_nothing_else and loaded >= set(order.files)}
            found[agent] = split_body(agent.document, reads | {copy.block for copy in self.copies[agent]})
        return found

    @cached_property
    def parts(self) -> Parts:
        return {name: load.parts for name, load in self.loads.items()}
