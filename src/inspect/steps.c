/* Shows a run's steps to a watcher, through the executor's observer. */
#include "inspect/inspect.h"
#include "session/context.h"

static void report_step(void *user, const heft_step_report *report)
{
    const heft_step_watcher *watcher = user;
    const heft_call *call = report->call;
    const heft_step_info step = {
        .node = call->node,
        .name = call->node->name,
        .op = call->node->op_type,
        .engine = report->kernel->engine,
        .kernel = report->kernel->name,
        .microseconds = report->microseconds,
        .inputs = call->inputs,
        .input_count = call->input_count,
        .outputs = call->outputs,
        .output_count = call->output_count,
        .call = call,
    };
    watcher->step(watcher->user, &step);
}

static void report_span(void *user, const heft_node *node, double start_us, double end_us)
{
    const heft_step_watcher *watcher = user;
    watcher->span(watcher->user, node, start_us, end_us);
}

void heft_context_watch_steps(heft_context *context, heft_step_watcher *watcher)
{
    heft_observer observer = {.user = watcher};
    if (watcher) {
        observer.step = watcher->step ? report_step : NULL;
        observer.step_time = watcher->span ? report_span : NULL;
        observer.reads_outputs = watcher->reads_outputs;
    }
    heft_context_observe(context, &observer);
}

double heft_step_operations(const heft_step_info *step)
{
    return heft_call_operations(step->call);
}

const char *heft_step_output_name(const heft_step_info *step, int index)
{
    const heft_value *value = heft_node_output(step->node, index);
    return value && value->name[0] && !heft_node_is(step->node, "heft.Copy") ? value->name : NULL;
}
