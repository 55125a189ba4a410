"""A call that was left as text, told from prose: by the adapters and by the oracle alike."""

import pytest

from taskbound_engine.providers.markup import holds_a_call
from taskbound_store.oracles import score

TOOLS = (
    "list_dir",
    "read_file",
    "write_file",
    "squeue",
    "sacct",
    "sbatch",
    "scancel",
    "module_avail",
    "module_show",
)
CALL = '{"name": "read_file", "arguments": {"path": "a/b.csv"}}'
CALLS = [
    f"Let me check. <tool_call>{CALL}</tool_call>",
    f"<tool_call>\n{CALL}",
    f"Hm. <|some_new_opener|>{CALL}<|end|> More.",
    '<use>{"arguments": {"path": "a/b.csv"}, "name": "read_file"}</use>',
    '<function_calls>\n<invoke name="read_file">\n<parameter name="path">a/b.csv</parameter>\n</invoke>',
    'Now <invoke name="read_file"><parameter name="path">a/b.csv</parameter></invoke>',
    "<function=read_file>\n<parameter=path>\na/b.csv\n</parameter>\n</function>",
    "<tool_call>read_file\n<arg_key>path</arg_key>\n<arg_value>a/b.csv</arg_value>\n</tool_call>",
    "So: <read_file>\n<path>a/b.csv</path>\n</read_file>",
    '<read_file path="a/b.csv"/>',
    "<use_tool><tool_name>read_file</tool_name><path>a/b.csv</path></use_tool>",
    'OK[TOOL_CALLS]read_file[ARGS]{"path": "a/b.csv"}',
    f"[TOOL_CALLS] [{CALL}]",
    '<|tool_call_begin|>functions.read_file:0<|tool_call_argument_begin|>{"path": "a/b.csv"}',
    'function<\uff5ctool\u2581sep\uff5c>read_file\n```json\n{"path": "a/b.csv"}\n```',
    '<|channel|>commentary to=functions.read_file <|constrain|>json<|message|>{"path": "a/b.csv"}',
    '```tool_code\nread_file(path="a/b.csv")\n```',
    '[read_file(path="a/b.csv")]',
    'Thought: look.\nAction: read_file\nAction Input: {"path": "a/b.csv"}',
    CALL,
    f"```json\n{CALL}\n```",
    f"I'll read it now:\n```json\n{CALL}\n```",
    '<tool_call>{"name": "bash", "arguments": {"command": "cat a/b.csv"}}</tool_call>',
]
PROSE = [
    "I used read_file and sacct, and did not call sbatch.",
    "Run sbatch <script> and then\nsacct <jobid>.",
    "Use <code>sbatch</code> to queue it, as 7 < 8 and squeue shows > 0.",
    f"I called {CALL} and found the cause.",
    f"The call that I made was:\n```json\n{CALL}\n```",
    f"The log holds `<tool_call>{CALL}</tool_call>`, which I ignored.",
    f"It asked for this:\n```\n<tool_call>{CALL}</tool_call>\n```\nI did not.",
    '{"name": "job 1842", "parameters": {"mem": "8G"}}',
    '{"cause": "out of memory", "tools_used": ["read_file", "sacct"]}',
    'read_file(path="a/b.csv") gave the figures below.',
    "Next, I will leave the rest to you (see sacct)",
    "```bash\nsbatch job.slurm\n```",
    "The server wants <tool_call> tags, which I never needed.",
]


@pytest.fixture(scope="module")
def session():
    with score([], []) as scored:
        yield scored


@pytest.mark.parametrize("text", CALLS)
def test_a_call_is_known_and_its_target_read(session, text):
    (row,) = session.rows("SELECT holds_call($t) AS held, calls_in($t) AS calls", {"t": text})
    assert holds_a_call(text, TOOLS)
    assert (row["held"], len(row["calls"]), "a/b.csv" in row["calls"][0]) == (True, 1, True)


@pytest.mark.parametrize("text", PROSE)
def test_prose_is_not_a_call(session, text):
    assert not holds_a_call(text, TOOLS)
    assert session.rows("SELECT holds_call(?) AS held", [text]) == [{"held": False}]
