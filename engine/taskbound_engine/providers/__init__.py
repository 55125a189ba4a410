"""Real models behind the agent protocol."""

from taskbound_engine.providers.model import Model, open_model

__all__ = ["Model", "open_model"]
