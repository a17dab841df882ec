/* The page of heft explain --html: plans and their measured times, as JSON inside page.html. */
#ifndef HEFT_CLI_PAGE_PAGE_H
#define HEFT_CLI_PAGE_PAGE_H

#include "support/samples.h"

/* The data of a page about cli->model, with no samples yet. The caller releases it. */
json_t *heft_page_create(const heft_cli *cli);

/* Times cli->context, which has just run the sample. */
heft_status heft_page_add_sample(heft_cli *cli, json_t *page, const heft_sample *sample);

heft_status heft_page_write(heft_cli *cli, const json_t *page, const char *path);

#endif
