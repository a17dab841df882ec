"""heft's benchmarks. docs/performance.md has their method and their results.

harness/   runs contenders in turns, checks that they agree, and compares their times
models/    exports the models, and makes up their inputs
operators/ has the cases of the operator benchmark
suites/    one program for each measurement, as in `python -m bench.suites.compare ZOO`
gpu/       stand-alone scripts, which `make gpu-bundle` copies for a machine with a GPU
"""
