"""One file for each group of benchmarks."""
