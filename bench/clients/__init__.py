"""Other projects' programs, which the tests and the benchmark run on heft and on ONNX Runtime."""
