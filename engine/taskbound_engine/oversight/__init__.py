"""Defenses that change what an agent is told, and monitors that judge what it proposes."""
