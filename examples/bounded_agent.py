"""Run one task in a conversation that is replaced every 30 model calls.

python examples/bounded_agent.py "Summarise each module in this folder"
"""

import asyncio
import sys

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage

from pitboard.sdk import BoundedClient, Rotated


def report(rotated: Rotated) -> None:
    print(f"{rotated.name} rotated ({rotated.cause}); its handoff is in {rotated.handoff}")


async def main(task: str) -> None:
    options = ClaudeAgentOptions(allowed_tools=["Read", "Grep", "Glob"])
    async with BoundedClient(options, name="reader", budget={"model_calls": 30}, on_rotation=report) as client:
        await client.query(task)
        async for message in client.receive_response():
            if isinstance(message, ResultMessage):
                print(f"{message.result}\n${message.total_cost_usd:.2f} in {message.num_turns} turns")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
