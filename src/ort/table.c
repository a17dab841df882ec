/* The table of functions that clients are given. One serves every version. */
#include "ort/status.h"

/* A function that reads no parameter can stand in any slot whose result it has. */
typedef void any_function(void);

static OrtStatus *accept_hint(void)
{
    return NULL;
}

static void *give_nothing(void)
{
    return NULL;
}

static OrtStatus *refuse(const char *name)
{
    return heft_ort_fail(ORT_NOT_IMPLEMENTED, "heft does not implement OrtApi::%s", name);
}

#define SLOT(result, name, parameters)
#define EMPTY(result, name, parameters)
#define HINT(name, parameters)
#define ABSENT(name, parameters)                                                                   \
    static OrtStatus *refuse_##name(void)                                                          \
    {                                                                                              \
        return refuse(#name);                                                                      \
    }
#include "ort/slots.def"
#undef SLOT
#undef EMPTY
#undef HINT
#undef ABSENT

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CAST(result, parameters, function) (result(*) parameters)(any_function *)(function),
#define SLOT(result, name, parameters) heft_ort_##name,
#define EMPTY(result, name, parameters) CAST(result, parameters, give_nothing)
#define HINT(name, parameters) CAST(OrtStatus *, parameters, accept_hint)
#define ABSENT(name, parameters) CAST(OrtStatus *, parameters, refuse_##name)
/* NOLINTEND(bugprone-macro-parentheses) */
const OrtApi heft_ort_api = {
#include "ort/slots.def"
};

static OrtStatus *refuse_compiling(void)
{
    return heft_ort_fail(ORT_NOT_IMPLEMENTED, "heft does not implement OrtCompileApi");
}

/* C# reads this table as it starts, so it cannot be NULL. It has 14 slots in 1.24; the rest are for
 * later releases. The first releases an object that none of the others makes. */
const OrtCompileApi *heft_ort_GetCompileApi(void)
{
#define FOUR(slot) slot, slot, slot, slot
    static OrtStatus *(*const slots[])(void) = {accept_hint, FOUR(FOUR(refuse_compiling)),
                                                FOUR(FOUR(refuse_compiling))};
#undef FOUR
    return (const OrtCompileApi *)slots;
}

static const OrtApi *get_api(uint32_t version)
{
    return version >= 1 && version <= HEFT_ORT_API_VERSION ? &heft_ort_api : NULL;
}

static const char *get_version(void)
{
    return HEFT_ORT_RELEASE;
}

const OrtApiBase heft_ort_api_base = {get_api, get_version};

const char *heft_ort_GetBuildInfoString(void)
{
    return "heft " HEFT_VERSION;
}
