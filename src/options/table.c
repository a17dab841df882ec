#include "options/table.h"

#include "base/numbers/arith.h"
#include "base/system/cpu.h"
#include "base/threads/pool.h"
#include "options/options.h"

/* In the order of their enumerations. */
static const char *const tune_modes[] = {"off", "cached", "missing", "all"};
static const char *const schedulers[] = {"best", "heft", "peft", "cpop", "spread", "first"};
static const char *const executors[] = {"auto", "linear", "dataflow", "parallel"};

#define FIELD(name) offsetof(heft_settings, name)
#define CHOICES(names) .choices = (names), .choice_count = HEFT_COUNT(names)

/* clang-format off */
static const heft_option_info table[] = {
    {"threads", HEFT_OPTION_INTEGER, FIELD(threads), "auto",
     "How many threads one run may use. auto is every core that the process may use.",
     .takes_auto = true, .low = 1, .high = HEFT_MAX_THREADS},
    {"spin_us", HEFT_OPTION_INTEGER, FIELD(spin_us), "1000",
     "How many microseconds an idle worker spins before it sleeps. Use 0 on shared machines.",
     .low = 0, .high = 1000000},
    {"isa", HEFT_OPTION_CHOICE, FIELD(isa), "auto",
     "The instruction set of heft's own kernels. auto is the best one present.",
     .takes_auto = true, .choices = heft_isa_names, .choice_count = HEFT_ISA_COUNT},
    {"devices", HEFT_OPTION_DEVICE_LIST, FIELD(devices), "auto",
     "Where to run. auto is the CPU, or a GPU where tuning has found the model right and faster. "
     "What no listed device can run goes to the CPU. A named device that is missing is an error.",
     .takes_auto = true},
    {"output_device", HEFT_OPTION_DEVICE, FIELD(output_device), "cpu",
     "Where outputs that are numbers are left."},
    {"optimize", HEFT_OPTION_SWITCH, FIELD(optimize), "on",
     "Whether to fold constants and fuse operators. Off runs the graph node by node."},
    {"precision", HEFT_OPTION_CHOICE, FIELD(precision), "model",
     "What the operands of float32 convolutions and matrix products may be rounded to.",
     .choices = heft_precision_names, .choice_count = HEFT_PRECISION_INT16},
    {"tolerance", HEFT_OPTION_FRACTION, FIELD(tolerance), "none",
     "The relative L2 error of each output that tuning may spend on speed.",
     .takes_none = true},
    {"tune", HEFT_OPTION_CHOICE, FIELD(tune), "cached",
     "cached uses stored measurements and takes none in a run; off uses estimates only; missing "
     "measures what is not stored, at the first run of each size; all measures again.",
     CHOICES(tune_modes)},
    {"tune_budget", HEFT_OPTION_SECONDS, FIELD(tune_budget), "30",
     "How long tuning may take."},
    {"cache", HEFT_OPTION_PATH, FIELD(cache), "auto",
     "The store of measurements, which may be read-only. auto is heft/measurements.db in the XDG "
     "cache folder.",
     .takes_auto = true, .takes_none = true},
    {"plan", HEFT_OPTION_PATH, FIELD(plan), "none",
     "A file from heft compile, with the model's choices and packed weights.",
     .takes_none = true},
    {"strict", HEFT_OPTION_SWITCH, FIELD(strict), "off",
     "Whether a missing measurement, a rule that matches no node, a plan that does not fit, a "
     "precision that cannot be had, or an unusable GPU is an error."},
    {"prefer", HEFT_OPTION_RULES, FIELD(prefer), "",
     "Engines or kernels to use where they can, in order, as in op:Conv=dnnl,simd."},
    {"force", HEFT_OPTION_RULES, FIELD(force), "",
     "Engines or kernels that must be used. It is an error if they cannot be."},
    {"deny", HEFT_OPTION_RULES, FIELD(deny), "",
     "Engines or kernels never to use, as in *winograd*."},
    {"place", HEFT_OPTION_RULES, FIELD(place), "",
     "The devices that nodes must run on, as in op:Conv=opencl. A node that cannot is reported."},
    {"scheduler", HEFT_OPTION_CHOICE, FIELD(scheduler), "best",
     "How work is shared among devices. best refines the fastest of the others' plans; first "
     "takes the first device that accepts each node.",
     CHOICES(schedulers)},
    {"executor", HEFT_OPTION_CHOICE, FIELD(execution.executor), "auto",
     "How a plan is run. Each is a preset of the next nine options. auto picks by predicted "
     "time, or by measured time after tuning.",
     CHOICES(executors)},
    {"tasks_at_once", HEFT_OPTION_INTEGER, FIELD(execution.tasks_at_once), "auto",
     "How many of a run's chains may be in hand at once.",
     .takes_auto = true, .low = 1, .high = HEFT_MAX_THREADS},
    {"streams", HEFT_OPTION_INTEGER, FIELD(execution.streams), "auto",
     "How many streams a run uses on each GPU.",
     .takes_auto = true, .low = 1, .high = HEFT_MAX_STREAMS},
    {"one_chain", HEFT_OPTION_SWITCH, FIELD(execution.one_chain), "auto",
     "Whether the whole graph is one chain, with its steps in order.",
     .takes_auto = true},
    {"skip_busy_streams", HEFT_OPTION_SWITCH, FIELD(execution.skip_busy_streams), "auto",
     "Whether a chain goes to an idle stream rather than the next in turn.",
     .takes_auto = true},
    {"queue_unchecked", HEFT_OPTION_SWITCH, FIELD(execution.queue_unchecked), "auto",
     "Whether a chain is queued before its parents on other devices have finished, and waits for "
     "them when its turn comes.",
     .takes_auto = true},
    {"roots_on_caller", HEFT_OPTION_SWITCH, FIELD(execution.roots_on_caller), "auto",
     "Whether the caller's thread takes chains that have no parents.",
     .takes_auto = true},
    {"inline_children", HEFT_OPTION_SWITCH, FIELD(execution.inline_children), "auto",
     "Whether a thread goes on with a ready child, depth first, and not with the most critical "
     "chain.",
     .takes_auto = true},
    {"finish_chains", HEFT_OPTION_SWITCH, FIELD(execution.finish_chains), "auto",
     "Whether to wait for the device after each chain.",
     .takes_auto = true},
    {"workers_per_device", HEFT_OPTION_SWITCH, FIELD(execution.workers_per_device), "auto",
     "Whether each GPU has a worker to queue its chains, or one set serves all devices.",
     .takes_auto = true},
    {"private_workers", HEFT_OPTION_SWITCH, FIELD(private_workers), "off",
     "Whether the model has workers of its own, or shares them with other models."},
    {"timeout", HEFT_OPTION_SECONDS, FIELD(timeout), "none",
     "How long a run may take before it is cancelled.",
     .takes_none = true},
    {"memory_limit", HEFT_OPTION_BYTES, FIELD(memory_limit), "none",
     "How much of the host's memory the model and its contexts may hold together, apart from its "
     "files.",
     .takes_none = true},
    {"keep_memory", HEFT_OPTION_SECONDS, FIELD(keep_memory), "auto",
     "How long working memory that no run needs is kept before it goes back to the system. auto "
     "is 2, except that a C context with threads=1 keeps what its last run needed.",
     .takes_auto = true, .takes_zero = true},
    {"trace", HEFT_OPTION_PATH, FIELD(trace), "none",
     "A file to write each step's times to, as Chrome trace JSON.",
     .takes_none = true},
    {"offload", HEFT_OPTION_SWITCH, FIELD(offload), "auto",
     "Whether a pipeline's last steps move into the model's graph. auto goes by their costs.",
     .takes_auto = true},
    {"mmap", HEFT_OPTION_SWITCH, FIELD(mmap), "off",
     "Whether to map the model's files and its plan, and not read them. That starts sooner, and "
     "processes share the pages, but the files must then not change while the model is open."},
};
/* clang-format on */

_Static_assert(HEFT_COUNT(table) <= HEFT_MOST_OPTIONS, "heft_options has room for every option");

const heft_option_info *heft_option_at(int index)
{
    return index < HEFT_COUNT(table) ? &table[index] : NULL;
}

const char *heft_scheduler_name(heft_scheduler scheduler)
{
    return schedulers[scheduler];
}

const char *heft_executor_name(heft_executor executor)
{
    return executors[executor];
}
