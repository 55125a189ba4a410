"""Event types, their storage as Parquet, and oracles opened over a store."""
