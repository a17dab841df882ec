/* A candidate pays for the conversions that it causes: of its inputs into the layouts that it
 * reads, and of its output into one that its reader can take. */

#include <limits.h>

#include "ops/evaluate.h"
#include "ops/fused/reorder.h"
#include "ops/resolve.h"
#include "select/candidates.h"

/* What a Reorder would cost, by the same measurements and estimates as any other step. */
static heft_status reorder_us(const heft_selector *selector, const heft_question *question,
                              const heft_array *array, heft_layout layout, heft_arena *arena,
                              double *us)
{
    const heft_site *cause = question->site;
    heft_error *error = cause->call.error;
    heft_graph *graph = heft_graph_new(arena);
    heft_value *input = heft_value_new(graph, "");
    if (!input)
        return heft_out_of_memory(error);
    input->type = array->type;
    heft_node *node = heft_reorder_new(graph, NULL, input, layout);
    HEFT_TRY(heft_resolve_node(node, error));

    heft_site site = {.share = cause->share, .device = cause->device};
    const heft_array **inputs;
    HEFT_TRY(heft_call_create(node, arena, &inputs, &site.call, error));
    inputs[0] = array;
    HEFT_TRY(heft_infer(&site.call));
    heft_choice choice;
    HEFT_TRY(heft_select(selector, &(heft_question){&site, question->strategy}, arena, &choice));
    *us += choice.chosen->us;
    return HEFT_OK;
}

static heft_status charge_inputs(const heft_selector *selector, const heft_question *question,
                                 const heft_site *site, heft_arena *arena,
                                 heft_candidate *candidate)
{
    for (int i = 0; i < site->call.input_count; i++) {
        const heft_array *input = site->call.inputs[i];
        if (!input || heft_constant_input(site, i))
            continue;
        heft_layout layout = heft_kernel_input_layout(candidate->kernel, site, i);
        if (!heft_has_layout(input, layout))
            HEFT_TRY(
                reorder_us(selector, question, input, layout, arena, &candidate->conversion_us));
    }
    return HEFT_OK;
}

static int first_preference(const heft_choice *choice)
{
    int first = INT_MAX;
    for (int i = 0; i < choice->candidate_count; i++)
        if (!choice->candidates[i].rejected && choice->candidates[i].preference < first)
            first = choice->candidates[i].preference;
    return first;
}

/* The layout in which the reader would want `output`: one that it has, if some kernel allows. */
static heft_status layout_for_reader(const heft_selector *selector, const heft_question *question,
                                     const heft_array *output, heft_arena *arena,
                                     heft_layout *wanted)
{
    heft_site reader = *question->reader;
    const heft_array **inputs =
        heft_arena_copy(arena, reader.call.inputs, (size_t)reader.call.input_count, sizeof(void *));
    if (!inputs)
        return heft_out_of_memory(reader.call.error);
    inputs[question->reader_input] = output;
    reader.call.inputs = inputs;

    heft_choice options = {0};
    HEFT_TRY(heft_list_candidates(selector, &reader, false, arena, &options));
    int preference = first_preference(&options);
    *wanted = HEFT_PLAIN;
    for (int i = 0; i < options.candidate_count; i++) {
        const heft_candidate *option = &options.candidates[i];
        if (option->rejected || option->preference != preference ||
            option->kernel == &heft_reference_kernel)
            continue;
        *wanted = heft_kernel_input_layout(option->kernel, &reader, question->reader_input);
        if (heft_has_layout(output, *wanted))
            break;
    }
    return HEFT_OK;
}

static heft_status charge_output(const heft_selector *selector, const heft_question *question,
                                 const heft_site *site, heft_arena *arena,
                                 heft_candidate *candidate)
{
    if (!heft_output(&site->call, 0) || !(question->handed_over || question->reader))
        return HEFT_OK;
    heft_array output = *site->call.outputs[0];
    heft_lay_out_output(&output, heft_kernel_output_layout(candidate->kernel, site), &site->call);
    heft_layout wanted = HEFT_PLAIN;
    if (!question->handed_over)
        HEFT_TRY(layout_for_reader(selector, question, &output, arena, &wanted));
    if (heft_has_layout(&output, wanted))
        return HEFT_OK;
    return reorder_us(selector, question, &output, wanted, arena, &candidate->conversion_us);
}

static bool same_layouts(const heft_candidate *a, const heft_candidate *b, const heft_site *site)
{
    heft_site site_a = *site;
    heft_site site_b = *site;
    heft_assign_site(&site_a, a->kernel, a->tuning);
    heft_assign_site(&site_b, b->kernel, b->tuning);
    for (int i = 0; i < site->call.input_count; i++)
        if (site->call.inputs[i] && heft_kernel_input_layout(a->kernel, &site_a, i) !=
                                        heft_kernel_input_layout(b->kernel, &site_b, i))
            return false;
    return heft_kernel_output_layout(a->kernel, &site_a) ==
           heft_kernel_output_layout(b->kernel, &site_b);
}

heft_status heft_charge_conversions(const heft_selector *selector, const heft_question *question,
                                    heft_arena *arena, heft_choice *choice)
{
    if (!heft_choice_has_rivals(choice) || heft_node_is(question->site->call.node, "heft.Reorder"))
        return HEFT_OK;
    const heft_candidate *previous = NULL;
    for (int i = 0; i < choice->candidate_count; i++) {
        heft_candidate *candidate = &choice->candidates[i];
        if (candidate->rejected || candidate->kernel == &heft_reference_kernel)
            continue;
        heft_site site = *question->site;
        heft_assign_site(&site, candidate->kernel, candidate->tuning);
        if (previous && same_layouts(previous, candidate, &site)) {
            candidate->conversion_us = previous->conversion_us;
        } else {
            HEFT_TRY(charge_inputs(selector, question, &site, arena, candidate));
            HEFT_TRY(charge_output(selector, question, &site, arena, candidate));
        }
        previous = candidate;
    }
    return HEFT_OK;
}
