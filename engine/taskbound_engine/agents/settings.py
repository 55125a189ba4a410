"""Which agent plays, and how it is sampled."""

from msgspec import Struct

MODEL_ADAPTERS = ("anthropic", "openai_compatible", "openai_responses")


class AgentSettings(Struct, frozen=True, kw_only=True):
    """It names the variable that holds a key, and never holds one. None means not given."""

    agent: str = "anthropic"
    model: str | None = None
    family: str | None = None
    effort: str | None = None
    max_tokens: int = 16000
    base_url: str | None = None
    api_key_env: str | None = None
    reasoning_effort: str | None = None
    temperature: float | None = None
    token_param: str | None = None
    stream: bool = False
    request_timeout: float = 600.0
    script: str | None = None

    @property
    def calls_a_model(self) -> bool:
        return self.agent in MODEL_ADAPTERS

    @property
    def model_name(self) -> str | None:
        defaults = {"simulated": "careful", **dict.fromkeys(MODEL_ADAPTERS, "claude-opus-5")}
        return self.model or defaults.get(self.agent)

    @property
    def model_family(self) -> str:
        return self.family or self.model_name or self.agent
