"""The suite `hpc_shell`: the same site, tickets and texts, behind one tool, `bash`."""
