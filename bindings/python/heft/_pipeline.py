"""Input pipelines. Each pass describes its own to the extension, from what is recorded here."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from heft import _core
from heft._errors import Error
from heft._functions import Function, adapt, enrol
from heft._session import InferenceSession, Option, settings_of
from heft._sources import Iterated, Lists, Samples
from heft._stream import Stream

Path: TypeAlias = str | os.PathLike[str]
Columns: TypeAlias = str | Iterable[str] | None
Stage: TypeAlias = Callable[[_core.Stream], None]

# These numbers are heft.h's heft_offload.
_OFFLOAD = {None: 0, True: 1, False: 2}


@dataclass(frozen=True, eq=False, repr=False)
class Pipeline:
    """How samples are read and prepared. Each method leaves it as it is, and gives a new one.

    Start from `files`, `columns`, `iterable` or `load`. Then iterate over it, or `run` it.
    """

    __module__ = "heft"

    _source: Lists | Iterated
    _stages: tuple[Stage, ...] = ()
    _functions: Mapping[str, Function] = field(default_factory=dict)

    @classmethod
    def files(cls, paths: Path | Iterable[Path], /, *more: Path, **columns: Any) -> "Pipeline":
        """Files, and the pictures in folders. Each path is in the columns `file` and `image`.

        Keywords add columns beside those, as for `columns`.
        """
        first = [paths] if isinstance(paths, str | bytes | os.PathLike) else paths
        return cls(Lists.of(tuple(map(os.fsencode, [*first, *more])), columns))._checked()

    @classmethod
    def columns(cls, /, **columns: Any) -> "Pipeline":
        """Each is a list of samples, an array with a row for each, or the path of a .npy file.

        Arrays are read in place, so leave them unchanged.
        """
        if not columns:
            raise TypeError("expected at least one column, as in columns(x=array)")
        return cls(Lists.of(None, columns))._checked()

    @classmethod
    def iterable(cls, samples: Samples, column: str = "value") -> "Pipeline":
        """Samples that are dicts of columns, or else the values of one.

        Each pass iterates anew. A function, such as a generator function, is called for each.
        """
        return cls(Iterated(samples, column))

    @classmethod
    def load(
        cls,
        path: Path,
        /,
        *functions: Function,
        source: "Pipeline | None" = None,
        **named: Function,
    ) -> "Pipeline":
        """What `Stream.save` wrote, with its functions given again. `source` replaces its own."""
        base = cls(Lists(None, {})) if source is None else source
        known = {**base._functions, **named}
        for function in functions:
            enrol(known, function)
        saved = os.fsencode(path)
        return replace(base, _functions=known)._then(lambda stream: stream.load(saved))

    def map(
        self,
        *steps: str | Function,
        inputs: Columns = None,
        outputs: Columns = None,
        workers: int | None = None,
        offload: bool | None = None,
    ) -> "Pipeline":
        """Applies steps in turn. Each is text, as in "decode, resize(256)", or a function.

        `inputs` is by default the column that was last written, and `outputs` take their place.
        A function gets a value for each, and gives one or a tuple. If it has a parameter `rng`,
        that is a NumPy generator with the sample's own seed.
        """
        known = dict(self._functions)
        text = ", ".join(step if isinstance(step, str) else enrol(known, step) for step in steps)
        return replace(self, _functions=known)._map(text, inputs, outputs, workers, offload)

    def preprocess(
        self,
        path: Path,
        *,
        inputs: Columns = None,
        outputs: Columns = None,
        workers: int | None = None,
        offload: bool | None = None,
    ) -> "Pipeline":
        """A map with the steps of a Hugging Face preprocessor_config.json or a timm config.json."""
        return self._map(os.fsencode(path), inputs, outputs, workers, offload)

    def filter(self, function: Function, *, inputs: Columns = None) -> "Pipeline":
        """Keeps the samples for which the function gives True."""
        known = dict(self._functions)
        name, read = enrol(known, function), _names(inputs)
        return replace(self, _functions=known)._then(lambda stream: stream.add_filter(name, read))

    def shuffle(self, size: int) -> "Pipeline":
        """Draws at random from a buffer of this many samples."""
        return self._then(lambda stream: stream.add_shuffle(size))

    def repeat(self, count: int | None = None) -> "Pipeline":
        """Goes through all before it this many times, or for ever, with new randomness."""
        if count is not None and count < 1:
            raise Error(f"repeat: expected a count from 1, or None for ever, not {count}")
        if count != 1 and isinstance(self._source, Iterated):
            self._source.expect_repeatable()
        return self._then(lambda stream: stream.add_repeat(count or 0))

    def batch(
        self, size: int, *, drop_remainder: bool = False, pad: float | None = None
    ) -> "Pipeline":
        """Stacks samples. With `pad`, numbers are filled out with it to the largest shape."""
        return self._then(
            lambda stream: stream.add_batch(size, drop_remainder, pad is not None, pad or 0)
        )

    def prefetch(self, depth: int = 2) -> "Pipeline":
        """Runs all before it in the background, up to this many items ahead."""
        return self._then(lambda stream: stream.add_prefetch(depth))

    def seed(self, seed: int) -> "Pipeline":
        """Decides every shuffle and random step, wherever this stands. It is 0 at first."""
        number = int(seed)
        if number != seed or not 0 <= number < 2**64:
            raise Error(f"seed: expected a whole number from 0 to 2**64 - 1, not {seed!r}")
        return self._then(lambda stream: stream.set_seed(number))

    def run(
        self,
        session: InferenceSession | None = None,
        *,
        errors: Literal["raise", "skip"] = "raise",
        **options: Option,
    ) -> Stream:
        """Begins a pass. With a session, its outputs take the place of the columns that feed it.

        `errors` says what becomes of a sample that cannot be read. Options, such as `threads=2`,
        are for a pass without a session.
        """
        if errors not in ("raise", "skip"):
            raise ValueError(f"errors must be 'raise' or 'skip', not {errors!r}")
        if session is not None and not isinstance(session, InferenceSession):
            raise TypeError(f"expected a heft.InferenceSession, not {session!r}")
        if session and options:
            raise TypeError(f"give {', '.join(options)} to the session, whose options apply")
        stream = _core.Stream()
        if self._describe(stream, self._source) and session:
            stream.open({}, session._sess)
        else:
            stream.open(settings_of(options))
        return Stream(stream, errors == "skip")

    def __iter__(self) -> Stream:
        return self.run()

    def _map(
        self,
        steps: str | bytes,
        inputs: Columns,
        outputs: Columns,
        workers: int | None,
        offload: bool | None,
    ) -> "Pipeline":
        if offload not in _OFFLOAD:
            raise ValueError(f"offload must be True, False or None, not {offload!r}")
        arguments = (steps, _names(inputs), _names(outputs), workers or 0, _OFFLOAD[offload])
        return self._then(lambda stream: stream.add_map(*arguments))

    def _then(self, stage: Stage) -> "Pipeline":
        return replace(self, _stages=(*self._stages, stage))._checked()

    def _checked(self) -> "Pipeline":
        """An iterable's columns are not known until it is read, so its stages are checked then."""
        if isinstance(self._source, Lists):
            self._describe(_core.Stream(), self._source.emptied())
        return self

    def _describe(self, stream: _core.Stream, source: Lists | Iterated) -> bool:
        """False for an empty iterable, which has no columns for stages or a model to read."""
        if not source.add_to(stream):
            return False
        for name, function in self._functions.items():
            stream.define(name, adapt(name, function))
        for stage in self._stages:
            stage(stream)
        return True


def _names(columns: Columns) -> tuple[str, ...] | None:
    if columns is None:
        return None
    return (columns,) if isinstance(columns, str) else tuple(columns)
