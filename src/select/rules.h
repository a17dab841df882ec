/* The rules of the options prefer, force, deny and place: SELECTOR=NAME,NAME joined by ';'. */
#ifndef HEFT_SELECT_RULES_H
#define HEFT_SELECT_RULES_H

#include "engines/kernel.h"

typedef struct heft_rule {
    const char *option;
    const char *text;

    /* The selector. NULL where it has no such part. */
    const char *node;
    const char *op;
    const char *device;

    const char **names; /* engines, or globs over kernels; for place, devices */
    int name_count;
} heft_rule;

typedef struct heft_rules {
    heft_rule *items; /* the most specific first: for a node, an operator, a device, everything */
    int count;
} heft_rules;

heft_status heft_rules_parse(const char *option, const char *text, heft_arena *arena,
                             heft_rules *rules, heft_error *error);

/* With NULL for `device`, on any device. */
bool heft_rule_covers(const heft_rule *rule, const heft_node *node, const heft_device *device);

/* The first, and so the most specific, of the rules that cover the node; or NULL. */
const heft_rule *heft_rules_find(const heft_rules *rules, const heft_node *node,
                                 const heft_device *device);

/* Whether a name in a rule means this kernel. */
bool heft_name_matches(const char *name, const heft_kernel *kernel);

/* Where the kernel comes among the rule's names; -1 if it is not there. */
int heft_rule_rank(const heft_rule *rule, const heft_kernel *kernel);

#endif
