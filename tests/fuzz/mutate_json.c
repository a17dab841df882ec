#include <jansson.h>
#include <string.h>

#include "mutate.h"

enum {
    LONGEST_TEXT = 256
};

/* A member of an object or a list. */
typedef struct place {
    json_t *parent;
    const char *key; /* NULL in a list */
    size_t index;
    json_t *value;
} place;

typedef struct draw {
    uint64_t *random;
    int seen;
    place chosen;
} draw;

static void consider_members(draw *self, json_t *parent);

static void consider(draw *self, place member)
{
    if (one_in(self->random, ++self->seen))
        self->chosen = member;
    consider_members(self, member.value);
}

static void consider_members(draw *self, json_t *parent)
{
    for (size_t i = 0; i < json_array_size(parent); i++)
        consider(self, (place){parent, NULL, i, json_array_get(parent, i)});
    for (void *at = json_object_iter(parent); at; at = json_object_iter_next(parent, at))
        consider(self, (place){parent, json_object_iter_key(at), 0, json_object_iter_value(at)});
}

static place draw_place(uint64_t *random, json_t *root)
{
    draw self = {random};
    consider_members(&self, root);
    return self.chosen;
}

/* NULL if the result is not UTF-8. */
static json_t *mutated_string(uint64_t *random, const char *old)
{
    char text[LONGEST_TEXT + 1];
    size_t size = strnlen(old, LONGEST_TEXT);
    memcpy(text, old, size);
    text[mutate_text(random, (uint8_t *)text, size, LONGEST_TEXT)] = '\0';
    return json_string(text);
}

static json_t *replacement(uint64_t *random, const json_t *old, json_t *root)
{
    if (one_in(random, 12))
        return json_null();
    if (one_in(random, 5))
        return json_deep_copy(draw_place(random, root).value);
    if (json_is_string(old))
        return mutated_string(random, json_string_value(old));
    if (json_is_boolean(old))
        return json_boolean(json_is_false(old));
    if (one_in(random, json_is_real(old) ? 2 : 8))
        return json_real(telling_real(random));
    return json_integer(telling_integer(random, json_integer_value(old)));
}

static void add_sibling(uint64_t *random, place target, json_t *root)
{
    if (!target.key) {
        json_array_insert_new(target.parent, target.index, json_deep_copy(target.value));
        return;
    }
    place other = draw_place(random, root);
    json_t *key = other.key ? json_string(other.key) : mutated_string(random, "");
    json_object_set_new(target.parent, json_string_value(key), json_deep_copy(other.value));
    json_decref(key);
}

static void mutate(uint64_t *random, place target, json_t *root)
{
    bool removes = one_in(random, 8);
    if (one_in(random, 6))
        add_sibling(random, target, root);
    else if (removes && target.key)
        json_object_del(target.parent, target.key);
    else if (removes)
        json_array_remove(target.parent, target.index);
    else if (target.key)
        json_object_set_new(target.parent, target.key, replacement(random, target.value, root));
    else
        json_array_set_new(target.parent, target.index, replacement(random, target.value, root));
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed)
{
    uint64_t random = seed;
    json_t *root = one_in(&random, 16) ? NULL : json_loadb((const char *)bytes, size, 0, NULL);
    place target = draw_place(&random, root);
    size_t written = 0;
    if (target.value) {
        mutate(&random, target, root);
        written = json_dumpb(root, (char *)bytes, capacity, JSON_COMPACT);
    }
    json_decref(root);
    return written > 0 && written <= capacity ? written : LLVMFuzzerMutate(bytes, size, capacity);
}
