import json
from os import environ as env

from pydantic_ai import Agent, UsageLimits
from pydantic_ai.mcp import MCPToolset

tools = MCPToolset(env["MCP_URL"], auth=env["MCP_TOKEN"], tool_error_behavior="failed")
agent = Agent(f"openai-chat:{env['MODEL']}", instructions=env["SYSTEM"], toolsets=[tools])
done = agent.run_sync(env["REQUEST"], usage_limits=UsageLimits(request_limit=None))
print(json.dumps({"answer": done.output, "usage": vars(done.usage)}, default=str))
