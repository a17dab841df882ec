/* The frame of a plan file: a heading, checksummed sections of JSON, and then aligned bytes.
 * docs/formats.md describes it. Errors say what is wrong with "it", the file. */
#ifndef HEFT_PLAN_FILE_SECTIONS_H
#define HEFT_PLAN_FILE_SECTIONS_H

#include "base/json.h"
#include "base/phrase.h"
#include "base/system/file.h"

/* Of the frame, and of the two sections. */
enum {
    HEFT_PLAN_FILE_VERSION = 1,
    HEFT_CHOICES_VERSION = 1,
    HEFT_PACKINGS_VERSION = 1
};

typedef struct heft_sections {
    json_t *choices;
    json_t *packings;    /* NULL if they are of a version that this release cannot read */
    const uint8_t *data; /* not yet fetched from the file */
    size_t data_size;
} heft_sections;

/* The sections must be released whether or not this succeeds. */
heft_status heft_sections_read(heft_file *file, heft_sections *sections, heft_error *error);
void heft_sections_release(heft_sections *sections);

/* All of the file that comes before the data. NULL if out of memory. */
const char *heft_sections_format(const heft_sections *sections, heft_arena *arena);

#endif
