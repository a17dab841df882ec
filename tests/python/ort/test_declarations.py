"""heft's own declarations of ONNX Runtime's interface agree with that project's header."""

import re
import subprocess

from helpers import ROOT

SLOTS = """
#include <stdbool.h>
#include <stddef.h>
#include <onnxruntime_c_api.h>
#include <stdio.h>
#define SLOT(result, name, parameters) \\
    if (offsetof(OrtApi, name) != count++ * sizeof(void *) || \\
        !__builtin_types_compatible_p(__typeof__(((OrtApi *)0)->name), result(*) parameters)) \\
        puts(#name);
#define EMPTY SLOT
#define HINT(name, parameters) SLOT(OrtStatus *, name, parameters)
#define ABSENT HINT
#define ONLY_SLOTS_OF_1_24
typedef enum OrtSparseIndicesFormat OrtSparseIndicesFormat;
int main(void)
{
    size_t count = 0;
#include "ort/slots.def"
    printf("%zu of %zu", count, sizeof(OrtApi) / sizeof(void *));
}
"""


def output_of(source, headers, folder):
    flags = ["-xc", f"-I{headers}", f"-I{ROOT}/src", "-o", folder / "check", "-"]
    subprocess.run(["cc", *flags], input=source, text=True, check=True)
    return subprocess.check_output(folder / "check", text=True)


def test_each_slot_has_its_place_and_its_signature(headers, tmp_path):
    assert output_of(SLOTS, headers, tmp_path) == "415 of 415"


def test_constants_and_fields_are_where_the_header_has_them(headers, tmp_path):
    own = re.sub(r"(?s)/\*.*?\*/", "", (ROOT / "src/ort/interface.h").read_text())
    facts = re.findall(r"(?m)^    ((?!HEFT)\w+) = ", own)
    for name, body in re.findall(r"(?s)struct (\w+) \{(.*?)\}", own):
        for pointer, plain in re.findall(r"\(\*(\w+)\)\(|(\w+);", body):
            field = pointer or plain
            facts += [f"offsetof({name}, {field})", f"sizeof((({name} *)0)->{field})"]
    assert len(facts) > 100

    lines = "".join(f'printf("{fact} %d\\n", (int){fact});\n' for fact in facts)
    program = f"#include <stddef.h>\n#include <stdio.h>\nint main(void) {{ {lines} }}"
    ours, theirs = (
        output_of(f"#include <{header}>\n{program}", headers, tmp_path).splitlines()
        for header in ("ort/interface.h", "onnxruntime_c_api.h")
    )
    assert ours == theirs
