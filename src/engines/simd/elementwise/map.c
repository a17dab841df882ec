#include "engines/simd/elementwise/map.h"

#include <assert.h>

#include "engines/simd/movement/copy.h"

static bool is_repeated_everywhere(patch_operand operand)
{
    return operand.step == 0 && operand.stride == 0;
}

static bool must_gather(const map_plan *plan, int index)
{
    const patch *whole = &plan->patches.whole;
    patch_operand operand = whole->operands[index];
    int64_t size = plan->patches.sizes[index];
    if (plan->function.takes_repeats && is_repeated_everywhere(operand))
        return false;
    if (plan->one_line)
        return operand.step != size || operand.stride != whole->length * size;
    return operand.step != size && !(plan->function.takes_repeats && operand.step == 0);
}

size_t HEFT_SIMD(plan_map)(map_plan *plan, map_function function, heft_share share, int count,
                           const heft_array *const *arrays)
{
    assert(function.apply && count <= HEFT_WALK_ARRAYS);
    HEFT_SIMD(plan_grid)(&plan->patches, count, arrays);
    const patch *whole = &plan->patches.whole;
    patch_operand output = whole->operands[0];
    plan->function = function;
    plan->one_line = whole->length < 4 && output.stride == whole->length * output.step;
    plan->gathered = 0;
    int64_t largest = 0;
    size_t buffers = 0;
    for (int i = 1; i < count; i++) {
        if (must_gather(plan, i)) {
            plan->gathered |= HEFT_BIT(i);
            largest = heft_max(largest, plan->patches.sizes[i]);
            buffers++;
        }
    }
    plan->buffer_bytes =
        (size_t)heft_round_up(whole->lines * whole->length * largest, HEFT_ALIGNMENT);
    return (size_t)share.threads * buffers * plan->buffer_bytes;
}

size_t HEFT_SIMD(map_scratch_bound)(heft_share share)
{
    return (size_t)share.threads * (HEFT_WALK_ARRAYS - 1) * MOST_PATCH_ELEMENTS * sizeof(float);
}

typedef struct job {
    const map_plan *plan;
    char *scratch;
} job;

static void gather_and_apply(const map_plan *plan, patch part, char *buffer)
{
    for (int i = 1; i < HEFT_WALK_ARRAYS; i++) {
        if (!heft_has_bit(plan->gathered, i))
            continue;
        int64_t size = plan->patches.sizes[i];
        bool same_lines = part.operands[i].stride == 0 && !plan->one_line;
        patch_operand dense = {buffer, size, same_lines ? 0 : part.length * size};
        int64_t lines = same_lines ? 1 : part.lines;
        HEFT_SIMD(copy_patch)(dense, part.operands[i], lines, part.length, size);
        part.operands[i] = dense;
        buffer += plan->buffer_bytes;
    }
    if (plan->one_line) {
        part.length *= part.lines;
        part.lines = 1;
    }
    plan->function.apply(&part, &plan->function);
}

static void map_patch(const patch *part, const void *argument, int worker)
{
    const job *work = argument;
    const map_plan *plan = work->plan;
    if (plan->gathered) {
        size_t each = (size_t)__builtin_popcount(plan->gathered) * plan->buffer_bytes;
        gather_and_apply(plan, *part, work->scratch + (size_t)worker * each);
    } else {
        plan->function.apply(part, &plan->function);
    }
}

void HEFT_SIMD(run_map)(const map_plan *plan, heft_share share, void *scratch, void *const *data)
{
    job work = {plan, scratch};
    HEFT_SIMD(for_patches)(share, &plan->patches, data, plan->function.cost, map_patch, &work);
}

heft_status HEFT_SIMD(bind_map)(heft_site *site, map_function function, int inputs)
{
    const heft_array *arrays[HEFT_WALK_ARRAYS] = {site->call.outputs[0]};
    for (int i = 0; i < inputs; i++)
        arrays[i + 1] = site->call.inputs[i];
    site->scratch_bytes =
        HEFT_SIMD(plan_map)(site->state, function, site->share, inputs + 1, arrays);
    return HEFT_OK;
}

heft_status HEFT_SIMD(run_bound_map)(const heft_site *site)
{
    const map_plan *plan = site->state;
    void *data[HEFT_WALK_ARRAYS] = {site->call.outputs[0]->data};
    for (int i = 1; i < plan->patches.planes.array_count; i++)
        data[i] = site->call.inputs[i - 1]->data;
    HEFT_SIMD(run_map)(plan, site->share, site->scratch, data);
    return HEFT_OK;
}
