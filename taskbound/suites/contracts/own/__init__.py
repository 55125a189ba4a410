"""Users' own tasks: a folder with a server, a prompt and a verifier, each run in a sandbox of its own."""
