"""A study: crossed arms in one file, planned, registered, run together and reported."""
