#include "plan/choices.h"

#include <assert.h>

#include "select/winner.h"

static heft_step_id id_by_node(const heft_node *node, const heft_choice *choice)
{
    return (heft_step_id){.node = node->name, .op = node->op_type, .device = choice->device->name};
}

static heft_step_choice describe_kernel(const heft_candidate *chosen, heft_step_id id)
{
    return (heft_step_choice){id, chosen->engine->name, chosen->kernel->name, chosen->tuning_key};
}

static heft_plan_choices describe_whole(const heft_plan *plan, bool by_site, heft_arena *arena)
{
    heft_plan_choices choices = {(heft_executor)plan->execution.executor, plan->placement};
    for (int i = 0; i < plan->step_count; i++) {
        const heft_fusion_choice *fusion = plan->steps[i].fusion;
        if (!fusion || fusion->fuses)
            continue;
        const heft_choice *fused = &fusion->fused;
        heft_step_id id = by_site ? (heft_step_id){fused->site_key, .device = fused->device->name}
                                  : id_by_node(fusion->node, fused);
        if (!heft_choices_leave_unfused(&choices, id))
            heft_choices_add_unfused(&choices, id, arena);
    }
    return choices;
}

heft_plan_choices heft_choices_by_node(const heft_plan *plan, heft_arena *arena)
{
    heft_plan_choices choices = describe_whole(plan, false, arena);
    for (int i = 0; i < plan->step_count; i++) {
        const heft_step *step = &plan->steps[i];
        if (step->kind != HEFT_STEP_KERNEL || step->reason)
            continue;
        heft_step_choice kept =
            describe_kernel(step->choice.chosen, id_by_node(step->node, &step->choice));
        kept.precision = heft_precision_names[heft_step_precision(step)];
        kept.us = step->us;
        heft_choices_add_step(&choices, &kept, arena);
    }
    return choices;
}

heft_plan_choices heft_choices_by_site(const heft_plan *plan, heft_arena *arena)
{
    heft_plan_choices choices = describe_whole(plan, true, arena);
    for (int i = 0; i < plan->step_count; i++) {
        const heft_choice *choice = &plan->steps[i].choice;
        if (plan->steps[i].kind != HEFT_STEP_KERNEL || !heft_choice_has_rivals(choice) ||
            heft_winner_chose(&choices, choice, choice->chosen))
            continue;
        assert(choice->site_key && choice->chosen->engine_version);
        heft_step_choice kept = describe_kernel(choice->chosen, (heft_step_id){choice->site_key});
        kept.engine_version = choice->chosen->engine_version;
        kept.kernel_version = choice->chosen->kernel->version;
        heft_choices_add_step(&choices, &kept, arena);
    }
    return choices;
}
