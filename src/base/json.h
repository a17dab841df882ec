#ifndef HEFT_BASE_JSON_H
#define HEFT_BASE_JSON_H

#include <jansson.h>

#include "base/error.h"

/* A JSON string for text from a model or a file name, which need not be UTF-8. If it is not, each
 * byte outside ASCII becomes a question mark. NULL if out of memory. */
json_t *heft_json_text(const char *text);

/* Takes both references, and returns the array. NULL if either is NULL, or if memory runs out. */
json_t *heft_json_append(json_t *array, json_t *item);

/* Reads a file, which may start with a byte-order mark. Errors name the path. */
heft_status heft_json_read(const char *path, json_t **root, heft_error *error);

/* The file appears whole or not at all. */
heft_status heft_json_write(const json_t *root, const char *path, heft_error *error);

#endif
