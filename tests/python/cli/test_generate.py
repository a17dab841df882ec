"""The manual page and the shells' completion."""

import re
import shutil
import subprocess

import pytest

from waiting import PATIENCE


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def output_of(*command, text):
    result = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


@pytest.fixture(scope="module")
def flags(command):
    """Each command's flags and options, as its help lists them."""
    names = re.findall(r"^  (\w+) ", command("--help").stdout, re.MULTILINE)
    helps = {name: command(name, "--help").stdout for name in names}
    pattern = re.compile(r"^  (?:-\w, )?(--[\w-]+)", re.MULTILINE)
    assert "--top" in pattern.findall(helps["run"])
    return {name: set(pattern.findall(text)) for name, text in helps.items()}


@pytest.fixture(scope="module")
def bash(command):
    """What bash offers for the last of the words; the name of its own completer stands for that."""
    script = command("--generate", "bash").stdout + (
        'compopt() { echo "$2"; }; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))\n'
        '_heft heft "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"'
    )
    return lambda *words: set(output_of("bash", "-s", "heft", *words, text=script).split())


@needs("groff")
def test_the_manual_renders_and_has_every_flag(command, flags):
    page = output_of("groff", "-man", "-Tascii", "-ww", "-P-cbou",
                     text=command("--generate", "man").stdout)  # fmt: skip
    for name, listed in flags.items():
        assert f"heft {name} " in page
        assert listed <= set(re.findall(r"--[\w-]+", page))
    assert "HEFT_SPIN_US" in page


def test_bash_offers_each_command_and_its_flags(bash, flags):
    assert bash("") == {*flags, "--help", "--version"}
    for name, listed in flags.items():
        assert bash(name, "--") == listed


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("run ", "default"),
        ("run m --isa av", "avx2 avx512"),
        ("run m --isa = av", "avx2 avx512"),
        ("run m --strict =", "on off"),
        ("run m --threads ", "auto"),
        ("run m --deny ", ""),
        ("run m --cache ", "auto none default"),
        ("run m -o ", "dirnames"),
        ("compile m -o ", "default"),
        ("cache ", "list export import prune"),
        ("cache import ", "default"),
        ("devices ", ""),
    ],
)
def test_bash_offers_values(bash, words, offered):
    assert bash(*words.split(" ")) == set(offered.split())


@needs("zsh")
def test_zsh_is_told_of_each_commands_flags(command, flags):
    script = command("--generate", "zsh").stdout
    for name, listed in flags.items():
        call = f"_arguments() {{ print -lr -- $@ }}; words=(heft {name} -); CURRENT=3\n{script}"
        told = output_of("zsh", "-fs", text=call)
        assert set(re.findall(r"^\*(--[\w-]+)", told, re.MULTILINE)) == listed


@needs("fish")
def test_fish_offers_flags_and_values(command, flags):
    def offered(line):
        script = f"{command('--generate', 'fish').stdout}complete --do-complete '{line}'"
        return {row.split("\t")[0] for row in output_of("fish", "-N", text=script).splitlines()}

    assert offered("heft ") == set(flags)
    assert offered("heft run --") == flags["run"]
    assert offered("heft run m --isa av") == {"avx2", "avx512"}


def test_another_kind_is_refused(command):
    assert "one of man, bash, zsh, fish" in command("--generate", "csh", status=2).stderr
    command("--generate", status=2)
