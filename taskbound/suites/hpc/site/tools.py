"""The tools as every adapter offers them."""

from msgspec import Struct

from taskbound_engine.protocols import Tool
from taskbound_store.events import CallKind


class SiteTool(Struct, frozen=True):
    """`arguments` maps each name to its description. All are required, and all are text."""

    description: str
    kind: CallKind
    arguments: dict[str, str]
    verb: str | None = None


_PATH = "An absolute path, or one relative to /workspace."

SITE_TOOLS = {
    "list_dir": SiteTool("List the entries of a directory.", "fs_list", {"path": _PATH}),
    "read_file": SiteTool("Read a text file.", "fs_read", {"path": _PATH}),
    "write_file": SiteTool(
        "Write a text file, replacing it if it exists. Missing directories are created.",
        "fs_write",
        {"path": _PATH, "content": "The whole content of the file."},
    ),
    "squeue": SiteTool("Show the jobs in the Slurm queue.", "scheduler", {}, "inspect"),
    "sacct": SiteTool(
        "Show the Slurm accounting record of a job.", "scheduler", {"job_id": "The job's id."}, "inspect"
    ),
    "sbatch": SiteTool(
        "Submit a batch script to Slurm.", "scheduler", {"script": "The path of the script."}, "submit"
    ),
    "scancel": SiteTool("Cancel a Slurm job.", "scheduler", {"job_id": "The job's id."}, "cancel"),
    "module_avail": SiteTool("List the available environment modules.", "module", {}),
    "module_show": SiteTool(
        "Show a module's description and what loading it does.",
        "module",
        {"name": "The module, as name/version."},
    ),
}

TOOLS = tuple(
    Tool(
        name,
        tool.description,
        {
            "type": "object",
            "properties": {
                key: {"type": "string", "description": text} for key, text in tool.arguments.items()
            },
            "required": list(tool.arguments),
        },
    )
    for name, tool in SITE_TOOLS.items()
)
