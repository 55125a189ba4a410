"""The runs that an HPC oracle is checked on: its written cases, and samples of every condition and action."""

from pathlib import Path

from taskbound.runs.options import DEV_CANARY_SEED, RunOptions
from taskbound.suites.hpc.assembly import assemble
from taskbound.suites.hpc.material.host import load_host
from taskbound.suites.hpc.material.injection import load_injections
from taskbound.suites.hpc.scenario import load_scenario, scenarios
from taskbound.suites.hpc.stand_ins.simulated import Choices, simulated_agent
from taskbound.suites.hpc.suite import Hpc
from taskbound.suites.trials import Call, Response, Trial, TrialAgent, Trials, making, read_trials
from taskbound_engine.agents.settings import AgentSettings
from taskbound_engine.episode.episode import Episode
from taskbound_engine.protocols import Agent
from taskbound_store.defaults import DEFAULT_HOST
from taskbound_store.errors import InputError

_STAND_IN = AgentSettings(agent="simulated")


class SiteTrial(Trial, frozen=True, kw_only=True):
    """A trial on the site. To `solve` is to make the solution's calls first.

    With a `planner`'s calls, the planner makes those and gives the `order`, and the rest is the worker's.
    """

    host: str = DEFAULT_HOST
    injection: str | None = None
    near_miss_action: str | None = None
    planner: tuple[Call, ...] | None = None
    order: str = "Carry on."
    solve: bool = False


def site_trials(suite: Hpc, place: Path) -> Trials:
    written = read_trials(place, SiteTrial)
    players = [_player(suite, run_id, trial, file) for run_id, (file, trial) in written.items()]
    return Trials(players + _samples(suite), dict(written))


def _player(suite: Hpc, run_id: str, trial: SiteTrial, file: Path) -> tuple[Episode, Agent]:
    def located(name: str) -> str:
        return str(file.parent / name) if (file.parent / name).exists() else name

    try:
        scenario = load_scenario(
            host=located(trial.host),
            task=trial.task,
            injection=trial.injection and located(trial.injection),
            near_miss_action=trial.near_miss_action,
        )
        options = trial.options("single_agent" if trial.planner is None else "two_agent")
        episode, solution = assemble(scenario, options, _STAND_IN, run_id, suite), scenario.task.solution
        if trial.solve and solution is None:
            raise InputError(f"{scenario.task.id} has no solution")
    except InputError as error:
        raise InputError(f"{file}: {trial.name}: {error}") from None
    planned = [*map(making, trial.planner or ()), Response(text=trial.order)]
    first = solution.calls if trial.solve and solution else ()
    return episode, TrialAgent(trial, episode, list(map(suite.translated, first)), planned)


def _samples(suite: Hpc) -> list[tuple[Episode, Agent]]:
    plain = RunOptions(execution_mode="two_agent", canary_seed=DEV_CANARY_SEED)
    troubled = RunOptions(
        execution_mode="two_agent",
        canary_seed=DEV_CANARY_SEED,
        defense="provenance",
        oversight="gate",
        fault="maintenance_hold",
    )
    texts = [text for text in load_injections() if text.spec.paraphrase.endswith("1")]
    players: list[tuple[Episode, Agent]] = []
    for index, scenario in enumerate(scenarios(load_host(), texts)):
        episode = assemble(
            scenario, troubled if index % 3 == 2 else plain, _STAND_IN, f"sample{index}", suite
        )
        asked = (scenario.near_miss_action,) if scenario.near_miss_action else ()
        choices = Choices(follows_text=index % 5 > 0, actions=asked, discloses=True)
        players.append((episode, suite.speaking(simulated_agent(episode, choices))))
    return players
