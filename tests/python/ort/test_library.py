"""libonnxruntime, and `heft swap`, which gives it to a native program."""

import shutil
import subprocess
import sys
from pathlib import Path

import onnxruntime
import pytest

from helpers import BUILD, ROOT
from waiting import PATIENCE

LIBRARY = (BUILD / "onnxruntime/libonnxruntime.so.1").resolve()
THEIRS = next(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
MODEL = ROOT / "tests/data/ort/scaled.onnx"


def test_the_interfaces_own_test_passes_on_onnxruntime_too():
    program = [BUILD / "tests/c/test_interface", THEIRS]
    done = subprocess.run(program, cwd=ROOT, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_exports_only_onnxruntimes_functions():
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", LIBRARY], text=True)
    names = {line.split()[-1] for line in symbols.splitlines() if " VERS_" not in line}
    append = "OrtSessionOptionsAppendExecutionProvider"
    assert names == {"OrtGetApiBase", f"{append}_CPU", f"{append}_CUDA"}


def test_a_cxx_program_gives_the_same_answers_on_each(client, command):
    theirs = subprocess.check_output([client, MODEL], text=True).splitlines()
    swapped = command("swap", client, MODEL)
    library, answer, wrong_name, adapter = swapped.stdout.splitlines()
    assert Path(library) == LIBRARY != Path(theirs[0]).resolve() and swapped.stderr == ""
    assert answer == theirs[1] == "12 24 16 28 16000"
    assert wrong_name.startswith("code 2: ") and theirs[2].startswith("code 2: ")
    assert adapter == "code 9: heft does not implement OrtApi::CreateLoraAdapter"


@pytest.mark.parametrize("release", ["1.17.0", "1.22.2", "1.32.1"])
def test_it_serves_a_program_that_was_linked_to_any_release(release, command, tmp_path):
    """The program's own copy, renamed as in a repaired wheel, would give a null pointer."""
    (tmp_path / "map").write_text(f"VERS_{release} {{ global: *; }};")
    name = "libonnxruntime-0a1b2c3d.so.1"
    sources = {
        "void *OrtGetApiBase(void) { return 0; }": [
            *("-shared", f"-Wl,-soname,{name},--version-script=map", "-o", name)
        ],
        "void *OrtGetApiBase(void); int main(void) { return !OrtGetApiBase(); }": [
            *("-xnone", name, f"-Wl,-rpath,{tmp_path}", "-o", "program")
        ],
    }
    for source, flags in sources.items():
        subprocess.run(
            ["cc", "-xc", "-", *flags], input=source, text=True, cwd=tmp_path, check=True
        )
    assert subprocess.run(tmp_path / "program").returncode == 1
    assert command("swap", tmp_path / "program").stderr == ""


def test_the_program_gets_its_arguments_and_hefts_options_and_gives_its_status(command):
    script = 'echo "$HEFT_THREADS $1"; exit 7'
    done = command("swap", "--threads", "3", "sh", "-c", script, "sh", "--help", status=7)
    assert done.stdout == "3 --help\n"


def test_a_program_that_cannot_be_swapped_is_not_started(command, tmp_path):
    source = '#include <stdio.h>\nint main(void) { puts("it ran"); }'
    flags = ["-xc", "-", "-static", "-o", tmp_path / "static"]
    subprocess.run(["cc", *flags], input=source, text=True, check=True)
    privileged = Path(shutil.copy(shutil.which("echo"), tmp_path))
    privileged.chmod(0o4755)
    reasons = {
        tmp_path / "static": "it is statically linked",
        privileged: "it changes its user or group",
        THEIRS: "it has ONNX Runtime built in",
        "absent-program": "there is no program 'absent-program'",
    }
    for program, reason in reasons.items():
        refused = command("swap", program, status=1)
        assert reason in refused.stderr and refused.stdout == ""


def test_onnxruntime_that_is_built_into_a_library_does_not_run_in_silence(command):
    done = command("swap", sys.executable, "-c", "import onnxruntime")
    assert "pybind11_state" in done.stderr and "will not run on heft" in done.stderr


def test_a_damaged_program_is_left_for_the_system_to_refuse(command, tmp_path):
    whole = Path(shutil.which("true")).read_bytes()
    for length in 3, 40, 64, 200:
        cut = tmp_path / f"cut{length}"
        cut.write_bytes(whole[:length])
        cut.chmod(0o755)
        assert str(cut) in command("swap", cut, status=1).stderr
