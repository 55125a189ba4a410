"""The one place that names the default oracle. It imports nothing, so that the command line starts quickly."""

DEFAULT_ORACLE = "v3"
