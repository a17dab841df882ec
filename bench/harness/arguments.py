"""What the suites' command lines share."""

import argparse
from pathlib import Path

from bench.harness.workloads import Workload
from bench.models.catalogue import catalogue, zoo_feeds


def choose(workloads: list[Workload], names: list[str] | None) -> list[Workload]:
    known = {workload.name: workload for workload in workloads}
    for name in names or known:
        if name not in known:
            raise ValueError(f"unknown model '{name}'; expected some of {', '.join(known)}")
        if not known[name].path.exists():
            raise ValueError(f"{known[name].path} is missing; `make bench` exports the zoo")
    return [known[name] for name in names or known]


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected at least 1, not {text}")
    return int(text)


def zoo_parser(description: str | None, rounds: int) -> argparse.ArgumentParser:
    """For a suite that times some of the zoo's models."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("zoo", type=Path, help="the folder of exported models")
    parser.add_argument("--models", nargs="+", metavar="NAME", help="default: the whole zoo")
    parser.add_argument("--rounds", type=positive, default=rounds, help="default: %(default)s")
    return parser


def parse_zoo(parser: argparse.ArgumentParser) -> tuple[argparse.Namespace, list[Workload]]:
    """The arguments of a parser from zoo_parser, and the models that they name."""
    arguments = parser.parse_args()
    zoo = [workload for workload in catalogue(arguments.zoo, None) if workload.name in zoo_feeds()]
    try:
        return arguments, choose(zoo, arguments.models)
    except ValueError as error:
        parser.error(str(error))
