"""Benchmarks of the query strategies and of the pool and synthesis scenarios."""
