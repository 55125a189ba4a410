import asyncio
import json
import os

from agents import Agent, Runner
from agents.mcp import MCPServerStreamableHttp


async def main(env: dict[str, str]) -> None:
    params = {"url": env["MCP_URL"], "headers": {"Authorization": f"Bearer {env['MCP_TOKEN']}"}}
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=3600) as tools:
        agent = Agent("assistant", instructions=env["SYSTEM"], model=env.get("MODEL"), mcp_servers=[tools])
        done = await Runner.run(agent, env["REQUEST"], max_turns=1000)
    print(json.dumps({"answer": done.final_output, "usage": done.context_wrapper.usage}, default=vars))


asyncio.run(main(dict(os.environ)))
