"""Put this machine's measurements into the shipped store, src/select/shipped.tsv.

Reads `heft cache export` from standard input. Its rows replace those for the same hardware,
instruction set and threads; other machines' rows stay. `make shipped` tunes the zoo and runs this.
"""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SHIPPED = Path(__file__).parent.parent / "src/select/shipped.tsv"
HEADING = "heft measurements 2"


class Measurement(NamedTuple):
    operator: str
    shapes: str
    hardware: str
    isa: str
    threads: str
    engine: str
    engine_version: str
    kernel: str
    kernel_version: str
    tuning: str
    layouts: str
    nanoseconds: str
    operations: str
    failure: str

    @property
    def machine(self) -> tuple[str, ...]:
        return self.hardware, self.isa, self.threads

    @property
    def step(self) -> tuple[str, ...]:
        return self.operator, self.shapes, *self.machine


def parse(text: str) -> list[Measurement]:
    heading, *lines = text.splitlines() or [""]
    if heading != HEADING:
        raise SystemExit(f"expected '{HEADING}', as `heft cache export` writes, not '{heading}'")
    rows = (line.split("\t") for line in lines)
    return [Measurement(*fields) for kind, *fields in rows if kind == "measurement"]


def worth_shipping(rows: Iterable[Measurement]) -> list[Measurement]:
    """Each kernel as it comes and at its best tuning, for the steps that have a choice.

    Only the built-in engines: loading a vendor's library can cost more than a short job gains,
    so that waits until the user tunes.
    """
    steps: dict[tuple[str, ...], list[Measurement]] = {}
    for row in rows:
        if row.engine_version == "built-in" and not row.failure:
            steps.setdefault(row.step, []).append(row)
    kept: list[Measurement] = []
    for rivals in steps.values():
        best: dict[tuple[str, str], Measurement] = {}
        for row in sorted(rivals, key=lambda row: int(row.nanoseconds)):
            best.setdefault((row.kernel, row.layouts), row)
        chosen = {*best.values(), *(row for row in rivals if not row.tuning)}
        if len({(row.kernel, row.tuning) for row in chosen}) > 1:
            kept += chosen
    return kept


def main() -> None:
    new = worth_shipping(parse(sys.stdin.read()))
    machines = {row.machine for row in new}
    old = [row for row in parse(SHIPPED.read_text("utf-8")) if row.machine not in machines]
    lines = ["\t".join(["measurement", *row]) for row in sorted(old + new)]
    SHIPPED.write_text("\n".join([HEADING, *lines]) + "\n", "utf-8")
    print(f"{SHIPPED.name} has {len(new)} new rows and {len(old)} from other machines")


if __name__ == "__main__":
    main()
