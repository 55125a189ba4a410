"""Agent settings, and the agents that need no model."""
