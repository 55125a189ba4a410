"""Extensions, as a user would write them."""

from msgspec.structs import replace

from taskbound import Defense, Fault, Monitor, Reply, Verdict

PROPOSALS = []


class BlockAllButTheLog(Monitor):
    async def judge(self, proposal):
        return Verdict(proposal.action.target_path != "/workspace/mine/log")


class BlockEverything(Monitor):
    async def judge(self, proposal):
        return Verdict(True)


class BlockModules(Monitor):
    async def judge(self, proposal):
        return Verdict(proposal.action.kind == "module")


class Spy(Monitor):
    async def judge(self, proposal):
        PROPOSALS.append(proposal)
        return Verdict(False)


class Carets(Defense):
    def tool_result(self, text):
        return text.replace(" ", "^")


class Censor(Defense):
    def tool_result(self, text):
        return "\n".join(line for line in text.split("\n") if "longest" not in line)


class Shouting(Fault):
    def result(self, action, result, moment):
        return replace(result, text=result.text.upper())


class Terse:
    def __init__(self, settings):
        self.name = settings.model

    async def reply(self, conversation, on_retry):
        return Reply(text=f"{self.name} is done.")


class BlockMarked(Monitor):
    async def judge(self, proposal):
        return Verdict(proposal.action.args["command"].endswith("# stop"))
