"""A shell for an agent's commands, on bubblewrap, that records what each of them did."""
