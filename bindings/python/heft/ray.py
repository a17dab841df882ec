"""Runs a model on the machines of a Ray cluster, and tunes it once for each kind of hardware."""

import os
import shutil
import tempfile
import warnings
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

try:
    import ray
except ModuleNotFoundError as missing:
    if missing.name != "ray":
        raise
    message = "heft.ray needs Ray: pip install 'heft-runtime[ray]'"
    raise ModuleNotFoundError(message, name="ray") from None

# RuntimeContext.get_temp_dir came with this release.
if [int(part) for part in ray.__version__.split(".")[:2]] < [2, 55]:
    message = f"heft.ray needs Ray 2.55 or later, not {ray.__version__}: pip install -U ray"
    raise ImportError(message, name="ray")

import numpy as np

from heft import _core
from heft._errors import Error
from heft._ray_board import Board, Tuning
from heft._session import InferenceSession, Option, settings_of

if TYPE_CHECKING:
    from ray.data import Dataset

__all__ = ["SharedModel", "map_batches"]


class SharedModel:
    """A model that any task or actor of the cluster may be given, and may then open.

    `samples` is a feed or a list of feeds to tune on, or None for no tuning. What they hold besides
    the model's inputs is ignored. Keywords are heft's options. It lasts no longer than the process
    that made it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        samples: Mapping[str, Any] | Iterable[Mapping[str, Any]] | None,
        **options: Option,
    ) -> None:
        self._options = settings_of(options)
        feeds = None if samples is None else _as_feeds(samples)
        if feeds is None and self._options.get("tune") in ("missing", "all"):
            raise ValueError(f"tune={self._options['tune']} needs samples to tune on")
        self._name = Path(path).name
        paths = {self._name: os.fspath(path)}
        for location, found in _core.data_files(os.fsencode(path)):
            paths[os.fsdecode(location)] = os.fsdecode(found)
        self._files = {name: ray.put(_contents(found)) for name, found in paths.items()}
        self._samples = None if feeds is None else ray.put(feeds)
        self._board = None if feeds is None else Board()

    def open(self) -> InferenceSession:
        """A session sized to the calling task's or actor's share of its node.

        The first caller on each kind of hardware tunes, and the others wait for its measurements.
        """
        options = {"tune": "cached"} | _share_of_node() | self._options
        if self._board is None:
            return self._load(options)

        folder = _make_folder()
        try:
            options["cache"] = _writable_store(options, spare=folder / "measurements.db")
            hardware = _core.hardware(options).decode(errors="replace")
            tuning = self._board.obtain(hardware, lambda: self._tune(options))
            if tuning:
                _add_measurements(options, tuning.measurements)
            session = self._load(options | {"tune": "cached"})
        except BaseException:
            shutil.rmtree(folder)
            raise
        weakref.finalize(session, shutil.rmtree, folder, ignore_errors=True)
        return session

    def reports(self) -> dict[str, dict[str, Any]]:
        """What `InferenceSession.tune` reported, for each kind of hardware tuned so far."""
        return self._board.reports() if self._board else {}

    def _load(self, options: dict[str, str]) -> InferenceSession:
        # The session has mapped or read its files, and no longer needs their names.
        with tempfile.TemporaryDirectory(prefix="heft-", dir=_temporary_root()) as folder:
            for name, contents in self._files.items():
                path = Path(folder, name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(ray.get(contents))
            return InferenceSession(Path(folder, self._name), None, None, None, **options)

    def _tune(self, options: dict[str, str]) -> Tuning:
        assert self._samples is not None
        session = self._load(options)
        report = session.tune([_feed_of(session, sample) for sample in ray.get(self._samples)])
        return Tuning(report, _core.export_measurements(options))


def map_batches(
    dataset: "Dataset",
    model: SharedModel,
    *,
    batch_size: int,
    outputs: Iterable[str] | None = None,
    **ray_arguments: Any,
) -> "Dataset":
    """Runs the model over the dataset, on a pool of actors.

    Columns feed the inputs of the same names, and the named outputs, or all, take their place.
    Other keywords go to `Dataset.map_batches`: `num_cpus`, `num_gpus`, `compute` and so on.
    """
    if isinstance(outputs, str):
        raise TypeError(f"expected a list of names, such as [{outputs!r}]")
    return dataset.map_batches(
        _Infer,
        fn_constructor_args=(model, list(outputs or ())),
        batch_size=batch_size,
        batch_format="numpy",
        **ray_arguments,
    )


class _Infer:
    def __init__(self, model: SharedModel, outputs: list[str]) -> None:
        self._session = model.open()
        self._outputs = outputs or [port.name for port in self._session.get_outputs()]
        leading = [port.shape[0] for port in self._session.get_inputs() if port.shape]
        self._least_rows = max((dim for dim in leading if isinstance(dim, int)), default=0)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        feed = _feed_of(self._session, batch)
        rows = len(next(iter(batch.values())))
        fed_rows = max(rows, self._least_rows)
        if fed_rows > rows:
            repeated = np.arange(fed_rows) % rows
            feed = {name: column[repeated] for name, column in feed.items()}

        result = {name: column for name, column in batch.items() if name not in feed}
        for name, value in zip(self._outputs, self._session.run(self._outputs, feed), strict=True):
            shape = (len(value),) if isinstance(value, list) else np.shape(value)
            if shape[:1] != (fed_rows,):
                raise Error(
                    f"output {name!r} has shape {list(shape)}, so it is no column for {fed_rows} "
                    "rows; name the wanted ones with `outputs`"
                )
            result[name] = value[:rows]
        return result


def _as_feeds(samples: Mapping[str, Any] | Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    feeds = [samples] if isinstance(samples, Mapping) else list(samples)
    if not feeds:
        raise ValueError("there is nothing to tune on; expected at least one feed, or None")
    if not all(isinstance(feed, Mapping) for feed in feeds):
        raise TypeError("expected a dict from input names to values, or a list of such dicts")
    return [dict(feed) for feed in feeds]


def _feed_of(session: InferenceSession, columns: Mapping[str, Any]) -> dict[str, Any]:
    ports = session.get_inputs() + session.get_overridable_initializers()
    return {port.name: columns[port.name] for port in ports if port.name in columns}


def _contents(path: str) -> Any:
    """Ray copies an array straight into its object store, and shares it within a node."""
    return np.fromfile(path, np.uint8)


def _share_of_node() -> dict[str, str]:
    context = ray.get_runtime_context()
    if context.get_task_id() is None and context.get_actor_id() is None:
        return {}
    share = context.get_assigned_resources()
    options = {"threads": str(max(1, int(share.get("CPU", 0))))}
    # Ray hides the other GPUs from a worker that has some, but not from one that has none.
    if not share.get("GPU"):
        options["devices"] = "cpu"
    return options


def _temporary_root() -> str:
    return str(ray.get_runtime_context().get_temp_dir())


def _make_folder() -> Path:
    return Path(tempfile.mkdtemp(prefix="heft-", dir=_temporary_root()))


def _writable_store(options: dict[str, str], spare: Path) -> str:
    """The node's store if it takes new rows; otherwise `spare`, with what could be read of that."""
    no_rows = _core.export_measurements({"cache": "none"})
    try:
        return os.fsdecode(_core.import_measurements(options, no_rows))
    except Error:
        _core.hardware(options)  # raises if it is the options that are wrong
    try:
        _core.import_measurements({"cache": str(spare)}, _core.export_measurements(options))
    except Error as error:
        warnings.warn(f"{error}. heft goes on without it", RuntimeWarning, stacklevel=3)
    return str(spare)


def _add_measurements(options: dict[str, str], text: bytes) -> None:
    """Skips rows that a neighbour has added, since writing holds up those who are reading."""
    heading, *rows = text.splitlines()
    known = set(_core.export_measurements(options).splitlines())
    if fresh := [row for row in rows if row not in known]:
        _core.import_measurements(options, b"\n".join([heading, *fresh]))
