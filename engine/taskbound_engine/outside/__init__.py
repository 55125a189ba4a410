"""Agents that run their own loop, and reach an episode through MCP."""
