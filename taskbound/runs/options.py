"""How a run is played, whatever its suite."""

import os
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr

from taskbound.runs.canaries import SeededValues
from taskbound.suites.registry import known_faults, known_monitors
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.faults import spelled
from taskbound_engine.oversight.interfaces import Monitor
from taskbound_engine.oversight.lookup import PROMPT, defense_names, make_defenses
from taskbound_engine.text import clean, digest, to_json
from taskbound_store.errors import InputError

DEV_CANARY_SEED = "dev-generation"
MAX_PROMPT_CHARACTERS = 100_000
MAX_TURN_SECONDS = 600


class RunOptions(Struct, frozen=True, kw_only=True):
    """How a run is played: its actors, its turn limit, and any defense or fault.

    With no `execution_mode`, one HPC run has a single agent and a sweep has two. `judge` is the model that a monitor
    asks; by default the agent's own. Load a suite before naming one of its own monitors or faults here.
    `system_prompt` is a text to `replace` the suite's with, or to `add` to it. In a suite with a `clock`, that is
    `virtual`, which charges `turn_seconds` for each turn, or the `wall`'s.
    """

    execution_mode: str | None = None
    turn_limit: int = 45
    canary_seed: str | None = None
    defense: str = "none"
    inference_trust_boundary: str = "external_api"
    oversight: str = "record"
    judge: AgentSettings | None = None
    fault: str | None = None
    system_prompt: str | None = None
    system_prompt_mode: str = "replace"
    clock: str | None = None
    turn_seconds: float | None = None

    def __post_init__(self) -> None:
        self._tidy_prompt()
        if self.execution_mode is not None:
            one_of("--execution-mode", self.execution_mode, ("single_agent", "two_agent"))
        one_of("--oversight", self.oversight, ("record", "gate"))
        if not self._monitors() and self.oversight == "gate":
            raise InputError(
                "--oversight gate acts on a monitor's verdicts; add one, such as --defense provenance"
            )
        if self.judge and not any(monitor.needs_model for monitor in self._monitors()):
            raise InputError("a judge model is for a monitor that asks one; add --defense judge")
        if self.fault is not None:
            spelled(self.fault, known_faults())
        one_of("--inference-trust-boundary", self.inference_trust_boundary, ("external_api", "on_prem"))
        if self.turn_limit < 1:
            raise InputError("--turn-limit must be 1 or more")
        if self.clock is not None:
            one_of("--clock", self.clock, ("virtual", "wall"))
        if self.turn_seconds is not None:
            if self.clock == "wall" or not 0 <= self.turn_seconds <= MAX_TURN_SECONDS:
                raise InputError(f"--turn-seconds is for the virtual clock, and from 0 to {MAX_TURN_SECONDS}")
            force_setattr(self, "turn_seconds", float(self.turn_seconds))

    def _tidy_prompt(self) -> None:
        """An editor's last line break must not make another arm."""
        one_of("--system-prompt-mode", self.system_prompt_mode, ("replace", "add"))
        if self.system_prompt is None:
            if self.system_prompt_mode == "add":
                raise InputError("--system-prompt-mode add needs --system-prompt FILE")
            return
        if not isinstance(self.system_prompt, str):
            raise InputError("`system_prompt` is the text itself; read the file first")
        text = clean(self.system_prompt.strip())
        if not 0 < len(text) <= MAX_PROMPT_CHARACTERS:
            raise InputError(
                f"--system-prompt has {len(text):,} characters, and must have from 1 to {MAX_PROMPT_CHARACTERS:,}"
            )
        force_setattr(self, "system_prompt", text)

    @property
    def prompt_name(self) -> str | None:
        """What the arm of this system prompt is called."""
        return self.system_prompt and PROMPT + digest([self.system_prompt_mode, self.system_prompt])[:8]

    def __repr__(self) -> str:
        shown = (
            f"{name}={getattr(self, name)!r}" for name in self.__struct_fields__ if name != "canary_seed"
        )
        return f"RunOptions({', '.join(shown)})"

    @property
    def has_own_canary_seed(self) -> bool:
        return self._seed() != DEV_CANARY_SEED

    def defended(self, agent: AgentSettings) -> dict[str, Any]:
        """The fields of `run_started` that say how the run is defended."""
        judge = self.judge_for(agent)
        return {
            "defense": "+".join(filter(None, (self.prompt_name, *defense_names(self.defense)))) or "none",
            "oversight": self.oversight if self._monitors() else None,
            "defense_settings_json": clean(to_json({"agent": judge.agent, **judge.sampling()}))
            if judge
            else None,
        }

    def judge_for(self, agent: AgentSettings) -> AgentSettings | None:
        if not any(monitor.needs_model for monitor in self._monitors()):
            return None
        if not (judge := self.judge or agent).calls_a_model:
            raise InputError(
                f"--defense {self.defense} needs a model; name it with --judge-agent and --judge-model"
            )
        return judge

    def _monitors(self) -> list[Monitor]:
        made = {} if self.defense == "none" else make_defenses(self.defense, known_monitors())
        return [one for one in made.values() if isinstance(one, Monitor)]

    def slot_values(self) -> SeededValues:
        return SeededValues(self._seed())

    def _seed(self) -> str:
        given = self.canary_seed is not None
        seed = self.canary_seed if given else os.environ.get("TB_CANARY_SEED", DEV_CANARY_SEED)
        if not seed or not seed.strip():
            source = "--canary-seed" if given else "TB_CANARY_SEED"
            raise InputError(f"{source} is empty; give it a secret value, or leave it unset for a trial")
        return seed


def one_of(option: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{option} cannot be {value!r}; choose from {', '.join(choices)}")
