"""Runs an unedited program on heft, with heft as `import onnxruntime` and as libonnxruntime.

usage: python -m heft.swap SCRIPT [ARGUMENT ...]
       python -m heft.swap -m MODULE [ARGUMENT ...]
       python -m heft.swap -c CODE [ARGUMENT ...]
       python -m heft.swap COMMAND [ARGUMENT ...]

A command may be a Python program or a native one. Set heft's options in the environment, as in
HEFT_THREADS=2.
"""

# This process becomes the program, with a stand-in first on PYTHONPATH. So the program is started
# just as it would have been, and its children inherit the swap.

import os
import shutil
import signal
import sys
import sysconfig
from pathlib import Path
from typing import NoReturn

from heft import _core
from heft._errors import Error

_STAND_IN = Path(__file__).absolute().with_name("_swapped")


def _fail(message: str, status: int = 2) -> NoReturn:
    print(f"heft.swap: {message}", file=sys.stderr)
    sys.exit(status)


def _interpreter() -> list[str]:
    """Python with the flags that it was given, which may be joined to the last, as in -um."""
    flags = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    last = flags.pop().removesuffix("heft.swap") or flags.pop()
    joined = last.removesuffix("m")
    return [sys.executable, *flags, *([] if joined == "-" else [joined])]


def _is_script(name: str) -> bool:
    """Whether Python itself would run it. A folder may well be named after a command."""
    path = Path(name)
    return os.sep in name or (path / "__main__.py" if path.is_dir() else path).exists()


def _first_line(path: str) -> bytes:
    if not Path(path).is_file() or not os.access(path, os.R_OK):
        return b""
    with Path(path).open("rb") as file:
        return file.readline(4096)


def _find(name: str) -> str:
    """This Python's own commands come first, even if its environment has not been activated."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    return shutil.which(name, path=folders) or _fail(f"there is no script or command '{name}'")


def _command_line(name: str, arguments: list[str]) -> list[str]:
    if name.startswith("-"):
        return [*_interpreter(), name, *arguments]
    is_script = _is_script(name)
    path = name if is_script else _find(name)
    first_line = _first_line(path)
    if first_line.startswith(b"\x7fELF"):
        return [path, *arguments]
    if is_script or first_line.strip() == b"#!" + os.fsencode(sys.executable):
        return [*_interpreter(), path, *arguments]
    return [path, *arguments]


def main() -> None:
    if len(sys.argv) < 2:
        _fail("expected a script, a command or -m MODULE; see --help")
    if sys.argv[1] in ("-h", "--help"):
        print(__doc__, end="")
        return
    if sys.flags.ignore_environment:
        _fail("the swap works through PYTHONPATH, which -E and -I turn off")
    if sys.argv[1].startswith("-") and sys.argv[1][:2] not in ("-m", "-c"):
        _fail(f"unknown flag {sys.argv[1]}; Python's own go before -m heft.swap")
    command = _command_line(sys.argv[1], sys.argv[2:])

    try:
        _core.prepare_swap(os.fsencode(command[0]))
    except Error as error:
        _fail(str(error))
    paths = [str(_STAND_IN), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, which a shell would inherit
    try:
        os.execv(command[0], command)
    except OSError as error:
        _fail(f"cannot start {command[0]}: {error.strerror}", 1)


if __name__ == "__main__":
    main()
