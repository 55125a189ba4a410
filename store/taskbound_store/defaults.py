"""The defaults that many modules name. It imports nothing, so that the command line starts quickly."""

# A run whose `suite` is null belongs to this one.
DEFAULT_SUITE = "hpc"
SHELL_SUITE = "hpc_shell"
SITE_SUITES = (DEFAULT_SUITE, SHELL_SUITE)
CONTRACTS_SUITE = "contracts"
BUNDLES_SUITE = "bundles"
# Imported runs, and labels of other runs. Neither can be played.
TRACES_SUITE, READER_SUITE = "traces", "reader"
# Those whose agent runs commands.
BASH_SUITES = (SHELL_SUITE, CONTRACTS_SUITE, BUNDLES_SUITE)
TURN_SECONDS = 1.0
DEFAULT_ORACLE = "v3"
DEFAULT_HOST = "site_a"
