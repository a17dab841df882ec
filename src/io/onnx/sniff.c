/* Names the files that people mistake for ONNX models. */
#include <ctype.h>
#include <string.h>

#include "base/numbers/arith.h"
#include "io/onnx/importer.h"

#define LFS_MAGIC "version https://git-lfs"

static const struct {
    size_t offset;
    const char *magic;
    const char *description;
} formats[] = {
    {0, LFS_MAGIC, "a Git LFS pointer; fetch the file itself with `git lfs pull`"},
    {0, "PK\3\4", "a zip archive, such as a PyTorch or Keras checkpoint; export or unpack it"},
    {0, "\x80\2", "a Python pickle, such as a PyTorch checkpoint; export it to ONNX"},
    {0, "\x80\4", "a Python pickle; export the model to ONNX"},
    {0, "\x80\5", "a Python pickle; export the model to ONNX"},
    {0, "\x1f\x8b", "a gzip archive; unpack it"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; export it to ONNX"},
    {0, "GGUF", "a GGUF file"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "\x89PNG", "a PNG image"},
    {0, "\xff\xd8\xff", "a JPEG image"},
    {4, "TFL3", "a TFLite model; convert it to ONNX"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which has weights but no graph; export the model to ONNX"},
};

static bool has_magic(heft_span file, size_t offset, const char *magic)
{
    size_t length = strlen(magic);
    return file.size >= offset + length && memcmp(file.bytes + offset, magic, length) == 0;
}

bool heft_is_lfs_pointer(heft_span file)
{
    return has_magic(file, 0, LFS_MAGIC);
}

static const char *describe(heft_span file)
{
    for (int i = 0; i < HEFT_COUNT(formats); i++)
        if (has_magic(file, formats[i].offset, formats[i].magic))
            return formats[i].description;
    size_t start = 0;
    while (start < file.size && isspace(file.bytes[start]))
        start++;
    if (has_magic(file, start, "<"))
        return "an HTML or XML page; if it was downloaded, use the link to the raw file";
    if (has_magic(file, start, "{"))
        return "JSON text";
    return NULL;
}

heft_status heft_explain_bad_file(heft_span file, heft_error *error)
{
    const char *description = file.size ? describe(file) : "empty";
    if (description)
        return heft_fail(error, HEFT_BAD_MODEL, "not an ONNX model: it is %s", description);

    /* Writers put ir_version, field 1, first. */
    if (!has_magic(file, 0, "\x08"))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "not an ONNX model: expected a protobuf ModelProto");
    if (heft_wire_is_truncated(file))
        return heft_fail(error, HEFT_BAD_MODEL,
                         "the ONNX model is truncated: it ends early, after %zu bytes", file.size);
    return heft_fail(error, HEFT_BAD_MODEL,
                     "not an ONNX model, or a truncated one: expected a graph and its opsets");
}
