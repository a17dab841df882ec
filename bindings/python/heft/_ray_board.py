"""Agrees which worker tunes for a kind of hardware, and hands its results to the others.

A claim is the pending result of a call that the claimant made. Ray fails that result if its caller
dies, so a dead claimant is noticed without heartbeats, and a slow one is never mistaken for it.
"""

import asyncio
import uuid
import warnings
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

import ray
from ray.exceptions import RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

# After this many, it is probably the tuning that kills them.
MOST_DEATHS = 3

# Each worker that waits has two calls pending, and none may queue behind those.
MOST_CALLS = 1_000_000


@dataclass(frozen=True)
class Tuning:
    report: dict[str, Any]
    measurements: bytes  # as `heft cache export` writes them


class Board:
    """A handle to the actor that keeps the claims and results of one model."""

    def __init__(self) -> None:
        # The model dies with its maker's node in any case.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
        keeper = ray.remote(_Keeper)
        self._keeper = keeper.options(
            num_cpus=0,
            max_restarts=-1,
            max_task_retries=-1,
            max_concurrency=MOST_CALLS,
            scheduling_strategy=here,
        ).remote()

    def obtain(self, hardware: str, tune: Callable[[], Tuning]) -> Tuning | None:
        """Calls `tune`, or waits for the worker that does. None if tuning has been given up."""
        ticket = uuid.uuid4().hex
        claim = self._keeper.hold.remote(ticket)
        try:
            # In a list, so that Ray passes the claim without waiting for it.
            answer: Tuning | str = ray.get(self._keeper.ask.remote(hardware, [claim]))
            if isinstance(answer, Tuning):
                return answer
            if answer == "give up":
                message = f"{MOST_DEATHS} workers died tuning for {hardware}; going on untuned"
                warnings.warn(message, RuntimeWarning, stacklevel=3)
                return None
            tuning = tune()
            ray.get(self._keeper.publish.remote(hardware, tuning))
            return tuning
        finally:
            self._keeper.release.remote(ticket)

    def reports(self) -> dict[str, dict[str, Any]]:
        reports: dict[str, dict[str, Any]] = ray.get(self._keeper.reports.remote())
        return reports


class _Keeper:
    def __init__(self) -> None:
        self._released: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self._claims: dict[str, Awaitable[None]] = {}
        self._deaths: Counter[str] = Counter()
        self._tunings: dict[str, Tuning] = {}

    async def hold(self, ticket: str) -> None:
        await self._released[ticket].wait()
        self._released.pop(ticket, None)

    async def release(self, ticket: str) -> None:
        self._released[ticket].set()

    async def ask(
        self, hardware: str, claim: list[Awaitable[None]]
    ) -> Tuning | Literal["tune", "give up"]:
        while hardware not in self._tunings:
            if self._deaths[hardware] >= MOST_DEATHS:
                return "give up"
            if hardware not in self._claims:
                self._claims[hardware] = claim[0]
                return "tune"
            await self._outlast_claim(hardware)
        return self._tunings[hardware]

    async def publish(self, hardware: str, tuning: Tuning) -> None:
        self._tunings[hardware] = tuning

    async def reports(self) -> dict[str, dict[str, Any]]:
        return {hardware: tuning.report for hardware, tuning in self._tunings.items()}

    async def _outlast_claim(self, hardware: str) -> None:
        claim = self._claims[hardware]
        try:
            await claim
            died = False
        except RayError:
            died = True
        # All who waited come here, and the first may have made a new claim.
        if self._claims.get(hardware) is claim:
            del self._claims[hardware]
            self._deaths[hardware] += died
