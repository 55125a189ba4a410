"""One run: what it is made of, how it is played, and how it is recorded."""
