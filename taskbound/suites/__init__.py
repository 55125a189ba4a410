"""Benchmarks. A suite makes episodes, and its SQL says what they mean."""
