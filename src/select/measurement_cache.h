/* Everything that one model knows of measurements: its own, the user's store and the shipped ones.
 * Any thread may use it. Trouble with the store is a warning, never an error. */
#ifndef HEFT_SELECT_MEASUREMENT_CACHE_H
#define HEFT_SELECT_MEASUREMENT_CACHE_H

#include "options/options.h"
#include "select/store/row.h"

typedef enum heft_provenance {
    HEFT_FROM_NOWHERE,
    HEFT_FROM_SHIPPED,
    HEFT_FROM_STORE,
    HEFT_FROM_THIS_PROCESS,
} heft_provenance;

/* Immutable, and lasts as long as the measurement cache. */
typedef struct heft_entry {
    heft_row row;
    heft_provenance provenance;
    const struct heft_entry *next;
} heft_entry;

typedef struct heft_measurement_cache heft_measurement_cache;

/* The text of shipped.tsv, whose rows are grouped by subject. */
extern const unsigned char heft_shipped_rows[];

/* The settings and the shipped text are borrowed. Nothing is read yet. */
heft_status heft_measurement_cache_create(const heft_settings *settings, const char *shipped,
                                          heft_measurement_cache **measurements, heft_error *error);
void heft_measurement_cache_destroy(heft_measurement_cache *measurements); /* accepts NULL */

/* The entries about a subject: this process's, newest first, then the store's, then the shipped. */
heft_status heft_measurement_cache_find(heft_measurement_cache *measurements, heft_row_kind kind,
                                        const char *subject, const heft_entry **entries,
                                        heft_error *error);

/* Whether the store's file exists. False for NULL. */
bool heft_measurement_cache_has_store(const heft_measurement_cache *measurements);

/* Remembers the rows, and writes them to the store. */
heft_status heft_measurement_cache_add(heft_measurement_cache *measurements, const heft_rows *rows,
                                       heft_error *error);

/* Ends a series of look-ups by closing the store's file. Accepts NULL. */
void heft_measurement_cache_close_store(heft_measurement_cache *measurements);

#endif
