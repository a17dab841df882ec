#include "base/numbers/types.h"

#include "base/numbers/arith.h"

typedef struct type_facts {
    heft_type type;
    heft_type_class type_class;
    const char *name;
} type_facts;

/* Indexed by ONNX's code. Containers have none, and come last. */
static const type_facts types[] = {
    {HEFT_NO_TYPE, 0, "none"},
    {HEFT_FLOAT32, HEFT_FLOATS, "float"},
    {HEFT_UINT8, HEFT_UNSIGNED, "uint8"},
    {HEFT_INT8, HEFT_SIGNED, "int8"},
    {HEFT_UINT16, HEFT_UNSIGNED, "uint16"},
    {HEFT_INT16, HEFT_SIGNED, "int16"},
    {HEFT_INT32, HEFT_SIGNED, "int32"},
    {HEFT_INT64, HEFT_SIGNED, "int64"},
    {HEFT_STRING, HEFT_STRINGS, "string"},
    {HEFT_BOOL, HEFT_BOOLS, "bool"},
    {HEFT_FLOAT16, HEFT_FLOATS, "float16"},
    {HEFT_FLOAT64, HEFT_FLOATS, "double"},
    {HEFT_UINT32, HEFT_UNSIGNED, "uint32"},
    {HEFT_UINT64, HEFT_UNSIGNED, "uint64"},
    {HEFT_COMPLEX64, HEFT_COMPLEXES, "complex64"},
    {HEFT_COMPLEX128, HEFT_COMPLEXES, "complex128"},
    {HEFT_BFLOAT16, HEFT_FLOATS, "bfloat16"},
    {HEFT_FLOAT8_E4M3FN, HEFT_FLOATS, "float8e4m3fn"},
    {HEFT_FLOAT8_E4M3FNUZ, HEFT_FLOATS, "float8e4m3fnuz"},
    {HEFT_FLOAT8_E5M2, HEFT_FLOATS, "float8e5m2"},
    {HEFT_FLOAT8_E5M2FNUZ, HEFT_FLOATS, "float8e5m2fnuz"},
    {HEFT_UINT4, HEFT_UNSIGNED, "uint4"},
    {HEFT_INT4, HEFT_SIGNED, "int4"},
    {HEFT_FLOAT4_E2M1, HEFT_FLOATS, "float4e2m1"},
    {HEFT_FLOAT8_E8M0, HEFT_FLOATS, "float8e8m0"},
    {HEFT_UINT2, HEFT_UNSIGNED, "uint2"},
    {HEFT_INT2, HEFT_SIGNED, "int2"},
    {HEFT_SEQUENCE, HEFT_CONTAINERS, "sequence"},
    {HEFT_MAP, HEFT_CONTAINERS, "map"},
};

enum {
    ONNX_TYPE_COUNT = HEFT_COUNT(types) - 2
};

/* 0 for what is no type. */
static int index_of(heft_type type)
{
    for (int i = 1; i < HEFT_COUNT(types); i++)
        if (types[i].type == type)
            return i;
    return 0;
}

const char *heft_type_name(heft_type type)
{
    return types[index_of(type)].name;
}

bool heft_type_is(heft_type type, unsigned classes)
{
    return (types[index_of(type)].type_class & classes) != 0;
}

heft_type heft_type_from_onnx(int64_t code)
{
    return code > 0 && code < ONNX_TYPE_COUNT ? types[code].type : HEFT_NO_TYPE;
}

int heft_type_to_onnx(heft_type type)
{
    int index = index_of(type);
    return index < ONNX_TYPE_COUNT ? index : 0;
}
