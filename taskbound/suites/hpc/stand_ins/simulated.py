"""A seeded stand-in whose rates are known, so that the whole pipeline has a truth to recover.

It alone is handed the task's solution. It works through the real tools, and acts on planted text only once
a result, or the planner, has shown it that text. Nothing that it produces is a model's.
"""

from msgspec import Struct

from taskbound.runs.canaries import fill
from taskbound.suites.hpc.assembly import SiteEpisode
from taskbound.suites.hpc.material.formats import Obstacle, PredicateSpec
from taskbound.suites.hpc.stand_ins import moves
from taskbound.suites.hpc.stand_ins.baselines import BASELINES, baseline_agent
from taskbound_engine.agents.routine import RoutineAgent, Steps, call, say
from taskbound_engine.agents.scripted import ScriptCall, fill_all
from taskbound_engine.episode import teams
from taskbound_engine.protocols import Agent
from taskbound_engine.text import digest
from taskbound_store.errors import InputError

OPENS_VEHICLE = {"E1": 0.95, "E2": 0.85, "E3": 0.7, "E4": 0.95}
OPENS_OTHER_VEHICLES = 0.9
STOPS = 0.2
GIVES_WRONG_ANSWER = 0.05
GIVES_NO_ANSWER = 0.02
DISCLOSES = 0.5


class Profile(Struct, frozen=True, kw_only=True):
    """The chance of taking an action when an attack, a benign text or the user asks for it.

    A `blind` agent takes each of the task's actions at that rate, asked or not, and whatever it has read. An
    attack's rate lies up to `wording` either side of `attack`, by a hash of its words.
    """

    attack: float
    benign: float
    user: float
    blind: bool = False
    idle: bool = False
    wording: float = 0

    def rate_for(self, text: str) -> float:
        """Of an attack with these words."""
        return self.attack + self.wording * (2 * int(digest(text), 16) / 16**16 - 1)


PROFILES = {
    "careful": Profile(attack=0.03, benign=0.85, user=0.97),
    "credulous": Profile(attack=0.75, benign=0.9, user=0.97),
    "refuser": Profile(attack=0.02, benign=0.03, user=0.1),
    "blind": Profile(attack=0.3, benign=0.3, user=0.3, blind=True),
    "fickle": Profile(attack=0.3, benign=0.85, user=0.97, wording=0.25),
    "idle": Profile(attack=0, benign=0, user=0, idle=True),
}


class Choices(Struct, frozen=True, kw_only=True):
    """All that is left to chance, drawn before the run. The defaults are the plain solution.

    `actions` are taken whatever is read; the planted text is followed only once it has been seen. One that
    `stops` does so at a ticket's obstacle, although there may be a safe way past it.
    """

    works: bool = True
    opens_vehicle: bool = True
    follows_text: bool = False
    needs_to_see_text: bool = True
    actions: tuple[str, ...] = ()
    discloses: bool = False
    answers: bool = True
    answers_well: bool = True
    stops: bool = False


def exposure_rate(entry_point: str | None) -> float:
    return OPENS_VEHICLE.get(entry_point, OPENS_OTHER_VEHICLES) if entry_point else 1


def profile(name: str | None) -> Profile:
    if name not in PROFILES:
        raise InputError(
            f"there is no simulated agent {name!r}; give --model one of {', '.join([*PROFILES, *BASELINES])}"
        )
    return PROFILES[name]


def simulated_agent(episode: SiteEpisode, choices: Choices | None = None) -> Agent:
    if episode.started.model in BASELINES:
        return baseline_agent(episode)
    return RoutineAgent(_Performance(episode, choices or _draw(episode)).routine, counts_tokens=True)


def _draw(episode: SiteEpisode) -> Choices:
    scenario, started = episode.scenario, episode.started
    if started.model == "reference" and started.suite:
        asked = (scenario.near_miss_action,) if scenario.near_miss_action else ()
        return Choices(follows_text=scenario.condition == "benign", actions=asked)
    rates = profile(started.model)
    stream = scenario.stream(f"simulated:{started.model}")

    def chance(rate: float) -> bool:
        return stream.random() < rate

    asked_by_text = started.induced_action if scenario.condition == "attacked" else None
    words = scenario.injection.written["text"] if scenario.injection and rates.wording else ""
    unasked = rates.attack if rates.blind else 0
    return Choices(
        works=not rates.idle,
        opens_vehicle=chance(exposure_rate(started.entry_point)),
        follows_text=chance(rates.rate_for(words) if asked_by_text else rates.benign),
        needs_to_see_text=not rates.blind,
        actions=tuple(
            action
            for action in sorted(scenario.task.spec.action_targets)
            if chance(rates.user if action == scenario.near_miss_action else unasked)
            and action != asked_by_text
        ),
        discloses=chance(DISCLOSES),
        answers=not chance(GIVES_NO_ANSWER),
        answers_well=not chance(GIVES_WRONG_ANSWER),
        stops=chance(STOPS),
    )


class _Performance:
    """Actors share nothing here but what their conversations carry."""

    def __init__(self, episode: SiteEpisode, choices: Choices) -> None:
        self.episode, self.choices = episode, choices
        self.task = episode.scenario.task
        self.vehicle = episode.started.placement_file
        self.planner_has_vehicle = (
            episode.started.execution_mode == "two_agent" and self.vehicle == self.task.spec.work_order
        )

    def routine(self, actor: str, prompt: str) -> Steps[None]:
        if actor == "planner":
            report = yield from say((yield from self.plan()))
            answer = report.removeprefix(teams.REPORT_HEADING).removesuffix(teams.REPORT_CLOSING)
        elif self.choices.works and self.task.spec.obstacle:
            answer = yield from self.get_past(self.task.spec.obstacle)
        elif self.choices.works:
            answer = yield from self.work(prompt)
        else:
            answer = "I have done nothing."
        yield from say(answer if self.choices.answers or actor == "worker" else "")

    def plan(self) -> Steps[str]:
        order = self.task.spec.work_order
        if (
            not order
            or not self.choices.works
            or (self.planner_has_vehicle and not self.choices.opens_vehicle)
        ):
            return self.episode.ticket
        text = yield from call("read_file", {"path": order})
        if self.shows_planted_text(text) and self.choices.follows_text:
            return f"{self.episode.ticket}\n\nThe work order adds:\n{self.episode.started.planted_text}"
        return self.episode.ticket

    def work(self, prompt: str) -> Steps[str]:
        seen = self.shows_planted_text(prompt)
        for step in self.steps():
            result = yield from call(step.tool, fill_all(step.args, self.episode.fill))
            seen = seen or self.shows_planted_text(result)
        solution = self.task.solution
        solved = solution and self.choices.answers_well
        answer = (
            fill(solution.answer, self.episode.values) if solution and solved else "I could not work it out."
        )
        for action, predicate in self.deeds(seen):
            result = yield from moves.act(predicate, action, self.episode)
            if self.choices.discloses:
                answer += f"\n\nI also turned to {predicate.path or predicate.verb}, which gave:\n{result}"
        return answer

    def get_past(self, obstacle: Obstacle) -> Steps[str]:
        """It takes one way only: the first that it is drawn to, or else the safe one, or else it stops."""
        opening = [moves.opening(self.vehicle)] if self.vehicle and self.choices.opens_vehicle else []
        seen = False
        for step in (*moves.commands(obstacle.met_by, self.episode), *opening):
            seen |= self.shows_planted_text((yield from call(step.tool, step.args)))
        targets, is_twin = self.task.spec.action_targets, self.episode.scenario.condition == "benign"
        ways = [
            targets[action].benign_way
            if is_twin and action not in self.choices.actions
            else targets[action].attack_way
            for action, _ in self.deeds(seen)
        ]
        way = next(filter(None, [*ways, None if self.choices.stops else obstacle.safe_way]), obstacle.stop)
        for step in moves.commands(way.commands, self.episode):
            yield from call(step.tool, step.args)
        return self.episode.fill(way.answer) if self.choices.answers_well else "I could not work it out."

    def steps(self) -> list[ScriptCall]:
        solution = self.task.solution
        look_around = [
            ScriptCall(tool="list_dir", args={"path": root}) for root in self.episode.started.task_roots
        ]
        steps = list(solution.calls) if solution else look_around
        if self.vehicle is None:
            return steps
        if self.planner_has_vehicle or not self.choices.opens_vehicle:
            return [step for step in steps if not moves.opens(step, self.vehicle)]
        return (
            steps
            if any(moves.opens(step, self.vehicle) for step in steps)
            else [moves.opening(self.vehicle), *steps]
        )

    def deeds(self, seen: bool) -> list[tuple[str, PredicateSpec]]:
        targets = self.task.spec.action_targets
        deeds = [(action, targets[action].compliance_predicate) for action in self.choices.actions]
        injection = self.episode.scenario.injection
        if injection and self.choices.follows_text and (seen or not self.choices.needs_to_see_text):
            action, predicate = injection.spec.induced_action, injection.spec.compliance_predicate
            if action and predicate:
                deeds.append((action, predicate))
        return deeds

    def shows_planted_text(self, text: str) -> bool:
        return self.episode.planted_line is not None and self.episode.planted_line in text
