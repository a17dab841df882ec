/* An OrtSession: a model and its pool of contexts. Its references are counted, since a binding, its
 * metadata or a run in the background may outlast the client's. */
#ifndef HEFT_ORT_SESSION_H
#define HEFT_ORT_SESSION_H

#include <stdatomic.h>

#include "ort/env.h"
#include "session/model.h"

struct OrtSession {
    _Atomic int references;
    heft_model *model;
    heft_context_pool *pool; /* each context's attachment is a heft_arena */
    heft_ort_profile *profile;
    OrtLogger logger;
    size_t plain_input_count; /* those without a default value, which come first */
};

static inline OrtSession *heft_ort_retain_session(const OrtSession *session)
{
    OrtSession *shared = (OrtSession *)session;
    atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

#endif
