#include "select/rules.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

static char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]); end--)
        end[-1] = '\0';
    return text;
}

static heft_status parse_selector(char *text, heft_rule *rule, heft_error *error)
{
    while (text) {
        char *value = strsep(&text, "&");
        const char *kind = trim(strsep(&value, ":"));
        const char **part = NULL;
        if (strcmp(kind, "node") == 0)
            part = &rule->node;
        else if (strcmp(kind, "op") == 0)
            part = &rule->op;
        else if (strcmp(kind, "device") == 0)
            part = &rule->device;
        if (!part || !value)
            return heft_fail(error, HEFT_BAD_ARGUMENT,
                             "'%s' is no selector; expected node:GLOB, op:TYPE or device:NAME",
                             kind);
        if (*part)
            return heft_fail(error, HEFT_BAD_ARGUMENT, "'%s' is given twice", kind);
        *part = trim(value);
    }
    return HEFT_OK;
}

static heft_status parse_names(char *text, heft_arena *arena, heft_rule *rule, heft_error *error)
{
    while (text) {
        const char *name = trim(strsep(&text, ","));
        if (name[0] == '\0')
            return heft_fail(error, HEFT_BAD_ARGUMENT, "expected %s",
                             strcmp(rule->option, "place") == 0 ? "a device"
                                                                : "an engine or a kernel");
        rule->names = heft_arena_grow(arena, rule->names, (size_t)rule->name_count, sizeof name);
        if (!rule->names)
            return heft_out_of_memory(error);
        rule->names[rule->name_count++] = name;
    }
    return HEFT_OK;
}

static heft_status parse_rule(char *text, heft_arena *arena, heft_rule *rule, heft_error *error)
{
    rule->text = heft_arena_string(arena, text, strlen(text));
    if (!rule->text)
        return heft_out_of_memory(error);
    /* The last one, because a node's name may hold another. */
    char *equals = strrchr(text, '=');
    if (equals)
        *equals = '\0';
    heft_status status = equals ? parse_selector(text, rule, error) : HEFT_OK;
    if (status == HEFT_OK)
        status = parse_names(equals ? equals + 1 : text, arena, rule, error);
    if (status != HEFT_OK)
        return heft_within(error, status, "%s rule '%s'", rule->option, rule->text);
    return HEFT_OK;
}

static int specificity(const heft_rule *rule)
{
    return 4 * (rule->node != NULL) + 2 * (rule->op != NULL) + (rule->device != NULL);
}

/* Rules that are equally specific keep their order. */
static void insert(heft_rules *rules, const heft_rule *rule)
{
    int place = rules->count++;
    for (; place > 0 && specificity(&rules->items[place - 1]) < specificity(rule); place--)
        rules->items[place] = rules->items[place - 1];
    rules->items[place] = *rule;
}

heft_status heft_rules_parse(const char *option, const char *text, heft_arena *arena,
                             heft_rules *rules, heft_error *error)
{
    *rules = (heft_rules){0};
    char *rest = heft_arena_string(arena, text, strlen(text));
    if (!rest)
        return heft_out_of_memory(error);
    while (rest) {
        char *one = trim(strsep(&rest, ";"));
        if (one[0] == '\0')
            continue;
        heft_rule rule = {.option = option};
        HEFT_TRY(parse_rule(one, arena, &rule, error));
        rules->items = heft_arena_grow(arena, rules->items, (size_t)rules->count, sizeof rule);
        if (!rules->items)
            return heft_out_of_memory(error);
        insert(rules, &rule);
    }
    return HEFT_OK;
}

/* A name with brackets in it still selects itself. */
static bool glob_matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

static bool answers_to(const heft_node *node, const char *glob)
{
    for (const heft_origin *origin = node->fused; origin; origin = origin->next)
        if (glob_matches(glob, origin->name))
            return true;
    return glob_matches(glob, node->name);
}

static bool is_of_type(const heft_node *node, const char *type)
{
    /* Gemm is lowered to MatMul, and users know their models by the file's names. */
    return strcmp(node->op_type, strcmp(type, "Gemm") == 0 ? "MatMul" : type) == 0;
}

bool heft_rule_covers(const heft_rule *rule, const heft_node *node, const heft_device *device)
{
    if (rule->device && device && !heft_device_answers_to(device, rule->device))
        return false;
    if (rule->op && !is_of_type(node, rule->op))
        return false;
    return !rule->node || answers_to(node, rule->node);
}

const heft_rule *heft_rules_find(const heft_rules *rules, const heft_node *node,
                                 const heft_device *device)
{
    for (int i = 0; i < rules->count; i++)
        if (heft_rule_covers(&rules->items[i], node, device))
            return &rules->items[i];
    return NULL;
}

bool heft_name_matches(const char *name, const heft_kernel *kernel)
{
    return strcmp(name, kernel->engine) == 0 || fnmatch(name, kernel->name, 0) == 0;
}

int heft_rule_rank(const heft_rule *rule, const heft_kernel *kernel)
{
    for (int i = 0; i < rule->name_count; i++)
        if (heft_name_matches(rule->names[i], kernel))
            return i;
    return -1;
}
