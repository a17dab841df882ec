/* Brings the rows of a version 1 store, or of its text, up to date. Only the choices of a plan's
 * winner have changed: they were words, and are now the JSON of select/choices.h. */
#ifndef HEFT_SELECT_STORE_UPGRADE_H
#define HEFT_SELECT_STORE_UPGRADE_H

#include "select/store/row.h"

/* Leaves alone a row that is up to date, and one whose choices it cannot understand. */
heft_status heft_row_upgrade(heft_row *row, heft_arena *arena, heft_error *error);

#endif
