"""A matrix product with isa=avx2 on one core, as a share of what that core can multiply and add."""

import os
import subprocess
import sys
import time
from statistics import median

import onnx

import heft
from bench.models.catalogue import noise

ROWS, DEPTH, COLUMNS = 384, 768, 768


def product() -> bytes:
    header = f"(float[{ROWS},{DEPTH}] a) => (float[{ROWS},{COLUMNS}] c)"
    text = f'<ir_version: 8, opset_import: ["" : 17]> product {header} {{ c = MatMul(a, b) }}'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(noise(DEPTH, COLUMNS), "b"))
    return bytes(model.SerializeToString())


def main() -> None:
    """The argument is the program built from ceiling.c. The two take turns."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    session = heft.InferenceSession(product(), isa="avx2", threads=1, tune="off")
    feeds = {"a": noise(ROWS, DEPTH)}
    rates = []
    for _ in range(101):
        ceiling = float(subprocess.run(sys.argv[1], check=True, stdout=subprocess.PIPE).stdout)
        session.run(None, feeds)
        start = time.perf_counter()
        session.run(None, feeds)
        rates.append((2e-9 * ROWS * DEPTH * COLUMNS / (time.perf_counter() - start), ceiling))
    share = median(rate / ceiling for rate, ceiling in rates)
    reached, ceiling = map(median, zip(*rates, strict=True))
    print(f"{ROWS}x{DEPTH}x{COLUMNS} in AVX2: {reached:.0f} of {ceiling:.0f} GFLOP/s, {share:.0%}")
    # On a virtual machine, only the best turns have had the core to themselves.
    reached, ceiling = map(max, zip(*rates, strict=True))
    print(f"at best: {reached:.0f} of {ceiling:.0f} GFLOP/s, {reached / ceiling:.0%}")


if __name__ == "__main__":
    main()
