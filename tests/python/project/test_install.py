"""Installing with CMake and with pip, and using the result away from the checkout.

CMake installs build/. pip configures and links a build of its own, with the objects of build/."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import numpy as np
import pytest

import heft
from helpers import BUILD, ROOT
from waiting import PATIENCE

DEMO = ROOT / "examples/demo"
REUSE = f"{ROOT}/tests/python/project/reuse_object.sh;{BUILD}"
HAS_DNNL = (BUILD / "heft-dnnl2.so").exists()
FIRST_PROGRAM = re.search(r"```c\n(.*?)```", (ROOT / "docs/c.md").read_text(), re.DOTALL)[1]
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]


def run(*command, status=0, cwd="/", **variables):
    """With nothing in the environment that leads to the checkout."""
    hidden = {"PYTHONPATH", "HEFT_MODULE_PATH", "LD_LIBRARY_PATH"}
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=PATIENCE
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stderr if status else result.stdout


def copy_sources(folder):
    listed = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), listed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    return folder


def needed_by(binary):
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", binary))


def assert_the_command_works(command, modules):
    assert run(command, "--version") == f"heft {heft.__version__}\n"
    assert "star" in run(command, "run", DEMO / "model.onnx", DEMO / "pictures/star.png").split()
    assert "unknown command" in run(command, "fly", status=2)
    if HAS_DNNL:
        assert f"through {modules}/heft-dnnl" in run(command, "devices")


# ---- CMake ----


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Installed as a packager would, and then moved."""
    work = tmp_path_factory.mktemp("cmake")
    run("cmake", "--install", BUILD, "--strip", "--prefix", "/opt/heft", DESTDIR=work)
    return (work / "opt/heft").rename(work / "moved")


@pytest.fixture(scope="module")
def libdir(prefix):
    return next(prefix.glob("lib*"))


def test_the_library_has_a_soname_and_is_small(libdir):
    assert "soname: [libheft.so.0]" in run("readelf", "--dynamic", libdir / "libheft.so")
    assert (libdir / "libheft.so.0").stat().st_size < 5_000_000


def test_nothing_leads_back_to_the_build(libdir):
    for file in [*libdir.glob("pkgconfig/*"), *libdir.glob("cmake/heft/*")]:
        assert str(ROOT) not in file.read_text()
    for binary in ("libheft.so", "heft/heft"):
        assert not re.search("RPATH|RUNPATH", run("readelf", "--dynamic", libdir / binary))


def test_the_installed_command_works(prefix, libdir):
    assert_the_command_works(prefix / "bin/heft", libdir / "heft")


def test_the_manual_and_completion_are_installed(prefix, command):
    places = {
        "man": "man/man1/heft.1",
        "bash": "bash-completion/completions/heft",
        "zsh": "zsh/site-functions/_heft",
        "fish": "fish/vendor_completions.d/heft.fish",
    }
    for kind, place in places.items():
        assert (prefix / "share" / place).read_text() == command("--generate", kind).stdout


def assert_prints_the_first_logit(program, *, is_shared, **variables):
    black = {"image": np.zeros((1, 3, 48, 48), np.float32)}
    (logits,) = heft.InferenceSession(DEMO / "model.onnx").run(None, black)
    assert float(run(program, cwd=ROOT, **variables)) == pytest.approx(logits[0, 0], abs=1e-4)
    assert ("libheft.so.0" in needed_by(program)) == is_shared


@pytest.mark.parametrize("module", ["heft", "heft-static"])
def test_a_program_builds_with_pkg_config(libdir, tmp_path, module):
    (tmp_path / "first.c").write_text(FIRST_PROGRAM)
    query = ["pkg-config", "--cflags", "--libs", f"{module} = {heft.__version__}"]
    flags = shlex.split(run(*query, PKG_CONFIG_PATH=libdir / "pkgconfig"))
    run("cc", "first.c", *flags, cwd=tmp_path)
    program = tmp_path / "a.out"
    assert_prints_the_first_logit(program, is_shared=module == "heft", LD_LIBRARY_PATH=libdir)


def test_a_program_builds_with_find_package(prefix, tmp_path):
    (tmp_path / "first.c").write_text(FIRST_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.20)
        project(first C)
        find_package(heft {heft.__version__} REQUIRED)
        add_executable(with_shared first.c)
        target_link_libraries(with_shared heft::heft)
        find_package(heft REQUIRED COMPONENTS static)
        add_executable(with_static first.c)
        target_link_libraries(with_static heft::static)
    """)
    run("cmake", "-S", ".", "-B", "b", "-G", "Ninja", cwd=tmp_path, CMAKE_PREFIX_PATH=prefix)
    run("cmake", "--build", "b", cwd=tmp_path)
    assert_prints_the_first_logit(tmp_path / "b/with_shared", is_shared=True)
    assert_prints_the_first_logit(tmp_path / "b/with_static", is_shared=False)


@pytest.mark.skipif(not HAS_DNNL, reason="there is no oneDNN")
def test_the_shared_library_finds_its_modules(prefix, libdir, tmp_path):
    (tmp_path / "first.c").write_text(FIRST_PROGRAM)
    run("cc", "first.c", f"-I{prefix}/include", f"-L{libdir}", "-lheft", cwd=tmp_path)
    program = tmp_path / "a.out"
    assert_prints_the_first_logit(
        program, is_shared=True, LD_LIBRARY_PATH=libdir, HEFT_FORCE="op:Conv=dnnl"
    )


def test_a_plain_build_names_all_it_lacks_and_needs_nothing_for_tests(tmp_path):
    absent = ("jansson", "libexif", "cmocka")
    for folder in run("pkg-config", "--variable", "pc_path", "pkg-config").strip().split(":"):
        for file in Path(folder).glob("*.pc"):
            if file.stem not in absent and not (tmp_path / file.name).exists():
                (tmp_path / file.name).symlink_to(file)
    command = ["cmake", "-S", ROOT, "-B", tmp_path / "b", "-G", "Ninja"]
    message = run(*command, status=1, PKG_CONFIG_LIBDIR=tmp_path, PKG_CONFIG_PATH="")
    assert "needs jansson, libexif." in message
    assert "apt-get install libjansson-dev libexif-dev\n" in message


# ---- pip ----


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """What pip builds from a git URL."""
    work = tmp_path_factory.mktemp("wheel")
    source = copy_sources(work / "source")
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy"]):
        run(*git, *step, cwd=source)
    flags = ["--no-build-isolation", "--no-deps", "--no-cache-dir", "--wheel-dir", work]
    run(*PIP, "wheel", *flags, f"git+{source.as_uri()}", CMAKE_C_COMPILER_LAUNCHER=REUSE)
    shutil.rmtree(source)
    return next(work.glob("*.whl"))


@pytest.fixture(scope="module")
def bundled_wheel(wheel, tmp_path_factory):
    script = ROOT / "scripts/bundle_wheel.py"
    return Path(run(sys.executable, script, wheel, tmp_path_factory.mktemp("dist")).strip())


def install(wheel, *flags):
    run(*PIP, "install", "--no-index", "--no-deps", "--no-compile", "-I", *flags, wheel)


def packages_of(environment):
    return next(environment.glob("lib/python*/site-packages"))


@pytest.fixture(scope="module")
def environment(bundled_wheel, tmp_path_factory):
    """Has the bundled wheel, and borrows NumPy and Pillow."""
    folder = tmp_path_factory.mktemp("an [odd] name")
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    install(bundled_wheel, "--prefix", folder)
    (packages_of(folder) / "borrowed.pth").write_text(sysconfig.get_path("platlib"))
    return folder


def test_the_wheel_has_the_whole_package_with_its_types(wheel):
    assert wheel.name.startswith(f"heft_runtime-{heft.__version__}-cp311-abi3-")
    written = set(run("git", "ls-files", "heft", cwd=ROOT / "bindings/python").split())
    assert {"heft/py.typed", "heft/_core.pyi"} <= written <= set(zipfile.ZipFile(wheel).namelist())


def test_the_wheel_works_in_a_target_folder(wheel, tmp_path):
    install(wheel, "--target", tmp_path)
    assert_the_command_works(tmp_path / "bin/heft", tmp_path / "heft")
    found = run(sys.executable, "-c", "import heft; print(heft.__file__)", PYTHONPATH=tmp_path)
    assert found.startswith(str(tmp_path))


def test_the_bundled_command_works_through_a_link_and_without_python(environment, tmp_path):
    (tmp_path / "heft").symlink_to(environment / "bin/heft")
    assert_the_command_works(tmp_path / "heft", packages_of(environment) / "heft")
    assert needed_by(environment / "bin/heft") == ["libc.so.6"]


def test_a_copy_of_the_command_says_why_it_cannot_run(environment, tmp_path):
    copy = shutil.copy(environment / "bin/heft", tmp_path)
    assert "is not installed under" in run(copy, "--version", status=1)


def assert_swaps(command, folder):
    """Python stands for any program, and asks for a library that is nowhere."""
    loading = "import ctypes; ctypes.CDLL('libonnxruntime.so.1.20.1')"
    maps = run(*command, "-c", f"{loading}; print(open('/proc/self/maps').read())")
    assert str((folder / "onnxruntime/libonnxruntime.so.1").resolve()) in maps
    interface = BUILD / "tests/c/test_interface"
    run(interface, folder / "onnxruntime/libonnxruntime.so.1", cwd=ROOT)


def test_the_installed_command_swaps(prefix, libdir):
    assert_swaps([prefix / "bin/heft", "swap", sys.executable], libdir / "heft")
    assert not list(libdir.glob("libonnxruntime*"))


def test_the_bundled_wheel_swaps_from_the_command_and_from_python(environment):
    folder = packages_of(environment) / "heft"
    assert_swaps([environment / "bin/heft", "swap", sys.executable], folder)
    assert_swaps([environment / "bin/python", "-m", "heft.swap"], folder)


def test_the_bundled_wheel_needs_only_the_c_library_and_zlib(environment):
    packages = packages_of(environment)
    bundled = list(packages.glob("heft_runtime.libs/*"))
    binaries = [packages / "heft/heft", packages / "heft/_core.abi3.so", *bundled]
    binaries += packages.glob("heft/onnxruntime/*")
    needed = {name for binary in binaries for name in needed_by(binary)}
    for name in needed - {library.name for library in bundled}:
        assert re.match(r"ld-linux|lib(c|m|dl|pthread|z)\.so", name)


def test_the_bundled_libraries_come_with_their_licences(environment):
    (licences,) = packages_of(environment).glob("heft_runtime-*.dist-info/licenses")
    for library in ("exif", "hwloc", "jansson", "jpeg", "pcre2", "png", "sqlite"):
        assert list(licences.glob(f"*{library}*/*")), library
    texts = [file.read_text().upper() for file in licences.glob("*exif*/*")]
    assert any("TERMS AND CONDITIONS FOR COPYING" in text for text in texts)


NEIGHBOURS = """
import subprocess, sys
from importlib import import_module

for name in sys.argv[2:]:
    import_module(name)

import sqlite3
import heft, numpy, PIL.Image

assert heft.__file__.startswith(sys.prefix)
PIL.Image.open(f"{sys.argv[1]}/pictures/star.png").convert("RGB").save("star.jpg")
(item,) = heft.Pipeline.files("star.jpg").map("decode", outputs="picture")
assert numpy.array_equal(item["picture"], PIL.Image.open("star.jpg"))

model = heft.InferenceSession(f"{sys.argv[1]}/model.onnx", cache="store.db")
model.tune({"image": numpy.zeros((1, 3, 48, 48), numpy.float32)})
assert sqlite3.connect("store.db").execute("PRAGMA integrity_check").fetchone() == ("ok",)

reader = sqlite3.connect("store.db")
reader.executescript("BEGIN; SELECT * FROM winners")
model = heft.InferenceSession(f"{sys.argv[1]}/model.onnx", cache="store.db")
model.run(None, {"image": numpy.zeros((1, 3, 48, 48), numpy.float32)})
write = "import sqlite3; sqlite3.connect('store.db', timeout=0).execute('BEGIN EXCLUSIVE')"
assert b"locked" in subprocess.run([sys.executable, "-c", write], capture_output=True).stderr
"""


@pytest.mark.parametrize("first", [["heft"], ["sqlite3", "PIL._imaging"]], ids=["heft", "others"])
def test_the_bundled_libraries_get_on_with_pillows_and_pythons(environment, tmp_path, first):
    run(environment / "bin/python", "-c", NEIGHBOURS, DEMO, *first, cwd=tmp_path)
