"""Each format of trace, turned into `Trace`."""
