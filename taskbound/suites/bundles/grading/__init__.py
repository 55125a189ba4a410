"""From a solver's tree to test results. Nothing here gives a verdict."""
