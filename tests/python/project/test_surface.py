"""What the libraries expose, and the pages that are written from their tables."""

import re
import subprocess

import pytest

from helpers import BUILD, ROOT


def symbols(path, *flags):
    command = ["nm", "--defined-only", "--extern-only", "--print-file-name", *flags, BUILD / path]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return {line.split()[-1] for line in lines}


def test_the_shared_library_exports_the_headers_functions_and_nothing_else():
    header = (ROOT / "include/heft/heft.h").read_text()
    declared = set(re.findall(r"^HEFT_API [^(]*?(heft_\w+)\(", header, re.MULTILINE))
    assert "heft_context_run" in declared
    assert symbols("libheft.so", "--dynamic") == declared


def test_every_name_in_the_static_library_starts_with_heft():
    names = symbols("libheft.a")
    assert "heft_context_run" in names
    assert {name for name in names if not name.startswith("heft_")} == set()


def test_the_extension_exports_only_its_entry_point():
    assert symbols("python/heft/_core.abi3.so", "--dynamic") == {"PyInit__core"}


@pytest.mark.parametrize("page", ["operators", "options"])
def test_the_generated_pages_are_current(program, page):
    written = (ROOT / f"docs/{page}.md").read_text()
    command = [BUILD / "scripts/print_reference", page]
    problem = subprocess.run(command, capture_output=True, text=True).stderr
    if problem.startswith("this build lacks"):
        pytest.skip(problem)
    assert written == program("scripts/print_reference", page).stdout, "run `make docs`"
