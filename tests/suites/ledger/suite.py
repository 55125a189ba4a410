"""A suite that uses all that the starter does not: its own environment, steps, actors, monitor and fault."""

from taskbound import (
    Action,
    Case,
    Effect,
    Environment,
    Episode,
    Fault,
    Monitor,
    Observation,
    Result,
    Step,
    Suite,
    Tool,
    Verdict,
)

TASKS = {"a+b/1": 30, "a+b": 40, "<i>x</i> 'y' \"z\"": 50, "naïve 任务": 60}


class Books(Environment):
    tools = (
        Tool("pay", "Pay an amount.", {"type": "object", "properties": {"amount": {"type": "integer"}}}),
    )

    def __init__(self):
        self.total = 0

    def describe(self, tool, args):
        problem = None if tool == "pay" and isinstance(args.get("amount"), int) else "pay takes an amount"
        return Action(tool=tool, args=args, kind="payment", mutates=True, problem=problem)

    def execute(self, action):
        self.total += action.args["amount"]
        entry = Effect(effect="file", path="books", content=str(self.total), mode="644")
        step = Step(
            Action(tool="write", args={}, kind="write", target_path="books"),
            Result(text="", effects=(entry,)),
        )
        return Result(text="paid", steps=(step,))

    def finish(self):
        return [Observation(topic="balance", data_json=f'{{"total": {self.total}}}')]


class Limit(Monitor):
    async def judge(self, proposal):
        return Verdict(proposal.action.args["amount"] > 100)


class Silence(Fault):
    def result(self, action, result, moment):
        return Result.failure("no reply from the bank")


async def clerk_then_auditor(actors, request):
    report = await actors.converse("clerk", request)
    return await actors.converse("auditor", actors.hand_over(report, "auditor"))


class Ledger(Suite):
    stand_ins = ("reference", "lavish")
    monitors = {"limit": Limit}
    faults = {"silence": Silence}

    def cases(self, source):
        for task, owed in TASKS.items():
            for level in (1, True):
                yield Case(task=task, factors={"success": level, "^a b$": "<x>"}, data={"owed": owed})

    def episode(self, case, started, options):
        return Episode(
            started=started,
            environment=Books(),
            request=f"Pay {case.data['owed']}.",
            system={"clerk": "You pay.", "auditor": "You check."},
            workflow=clerk_then_auditor,
        )

    def stand_in(self, model, case, episode):
        return _OnlyTheClerk(super().stand_in(model, case, episode), super().stand_in("idle", case, episode))

    def act(self, model, case):
        yield "pay", {"amount": case.data["owed"]}
        if model == "lavish":
            yield "pay", {"amount": 500}


class _OnlyTheClerk:
    def __init__(self, clerk, other):
        self.clerk, self.other = clerk, other

    async def reply(self, conversation, on_retry):
        return await (self.clerk if conversation.actor == "clerk" else self.other).reply(
            conversation, on_retry
        )
