"""One run: its options, playing it into a store, and replaying it."""
