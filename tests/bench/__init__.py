"""The benchmarks of `make bench`. docs/performance.md describes them."""
