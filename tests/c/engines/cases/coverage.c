/* Compares what an engine's kernels declare with the cases that they accept. */
#include <string.h>

#include "engines/cases/cases.h"

/* An operator in a signature of a kernel, and the types in which it was accepted. */
typedef struct sighting {
    const heft_kernel *kernel;
    const heft_signature *signature;
    const heft_op *op;
    heft_type_set inputs;
    heft_type_set outputs;
} sighting;

static heft_arena arena;
static sighting *sightings;
static size_t sighting_count;

static sighting *find_sighting(const heft_kernel *kernel, const heft_signature *signature,
                               const heft_op *op)
{
    for (size_t i = 0; i < sighting_count; i++) {
        sighting *seen = &sightings[i];
        if (seen->kernel == kernel && seen->signature == signature && seen->op == op)
            return seen;
    }
    return NULL;
}

static heft_type_set type_of(const heft_array *operand)
{
    return operand ? heft_type_bit(operand->type) : 0;
}

static void note(const heft_kernel *kernel, const heft_call *call)
{
    const heft_signature *signature = heft_kernel_signature(kernel, call);
    sighting *seen = find_sighting(kernel, signature, call->node->op);
    if (!seen) {
        sightings = heft_arena_grow(&arena, sightings, sighting_count, sizeof *sightings);
        assert_non_null(sightings);
        seen = &sightings[sighting_count++];
        *seen = (sighting){kernel, signature, call->node->op};
    }
    seen->inputs |= type_of(heft_input(call, 0));
    seen->outputs |= type_of(heft_output(call, 0));
}

/* The functions below print each gap, and return how many there are. */

static int gap(const heft_kernel *kernel, const char *what, const char *name)
{
    print_error("no case gives %s.%s the %s %s\n", kernel->engine, kernel->name, what, name);
    return 1;
}

static int missing_types(const heft_kernel *kernel, const char *what, heft_type_set missing)
{
    int gaps = 0;
    for (int code = 1; heft_type_from_onnx(code) != HEFT_NO_TYPE; code++)
        if (heft_has_bit(missing, code))
            gaps += gap(kernel, what, heft_type_name(heft_type_from_onnx(code)));
    return gaps;
}

static bool is_operator(const char *name)
{
    int index = 0;
    while (heft_op_at(index) && strcmp(heft_op_at(index)->name, name) != 0)
        index++;
    return heft_op_at(index) != NULL;
}

/* An operator that has a trait may take none of the signature's types, and then needs no case. */
static bool can_fit(const heft_signature *signature, const heft_op *op)
{
    heft_type_set types = heft_signature_types(signature);
    for (int code = 1; heft_type_from_onnx(code) != HEFT_NO_TYPE; code++)
        if (heft_has_bit(types, code) &&
            heft_type_is(heft_type_from_onnx(code), op->accepts ? op->accepts : HEFT_REALS))
            return true;
    return signature->ops != NULL;
}

static int signature_gaps(const heft_kernel *kernel, const heft_signature *signature)
{
    int gaps = 0;
    for (const char *const *name = signature->ops; name && *name; name++)
        if (!is_operator(*name))
            gaps += gap(kernel, "unknown operator", *name);

    heft_type_set inputs = signature->input;
    heft_type_set outputs = signature->output;
    const heft_op *op;
    for (int i = 0; (op = heft_op_at(i)); i++) {
        const sighting *seen = find_sighting(kernel, signature, op);
        if (seen) {
            inputs &= ~seen->inputs;
            outputs &= ~seen->outputs;
        } else if (heft_signature_has_op(signature, op) && can_fit(signature, op)) {
            gaps += gap(kernel, "operator", op->name);
        }
    }
    return gaps + missing_types(kernel, "input type", inputs) +
           missing_types(kernel, "output type", outputs);
}

static int engine_gaps(const kernel_target *target, heft_isa isa)
{
    int gaps = 0;
    for (const heft_kernel *const *kernel = target->engine->kernels(isa); *kernel; kernel++) {
        if (target->lacks && target->lacks(*kernel, isa))
            continue;
        for (const heft_signature *entry = (*kernel)->signatures; heft_is_signature(entry); entry++)
            gaps += signature_gaps(*kernel, entry);
    }
    if (gaps > 0)
        print_error("that is at %s\n", heft_isa_name(isa));
    return gaps;
}

void check_coverage(const kernel_target *target)
{
    kernel_target surveyed = *target;
    surveyed.survey = note;
    const case_generator *generator;
    for (int i = 0; (generator = case_generator_at(i)); i++)
        generate_cases(generator, &surveyed);

    int gaps = 0;
    for (heft_isa isa = 0; isa < HEFT_ISA_COUNT && gaps == 0; isa++)
        if (is_tested(target->engine, isa))
            gaps = engine_gaps(target, isa);
    heft_arena_release(&arena);
    sightings = NULL;
    sighting_count = 0;
    assert_int_equal(gaps, 0);
}
