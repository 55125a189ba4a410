"""The original harness's JSON files, in and out."""
