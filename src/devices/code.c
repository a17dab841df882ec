#include "devices/code.h"

#include <pthread.h>
#include <string.h>

#include "base/memory/alloc.h"
#include "base/table.h"
#include "devices/stored.h"

typedef struct entry_point {
    struct entry_point *next;
    void *function;
    char name[];
} entry_point;

/* A source, with its defines, on one device. */
typedef struct program {
    struct program *next; /* of the same name */
    const heft_device *device;
    const char *defines;

    pthread_mutex_t lock; /* guards what follows, and is held while compiling */
    void *module;
    entry_point *entry_points;
} program;

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static heft_arena arena;
static heft_table programs_by_name = {.arena = &arena};

/* NULL if out of memory. */
static program *find_or_add(const heft_device *device, const heft_source *source)
{
    program *first = heft_table_get_name(&programs_by_name, source->name);
    for (program *known = first; known; known = known->next)
        if (known->device == device && strcmp(known->defines, source->defines) == 0)
            return known;

    program *added = heft_arena_alloc(&arena, 1, sizeof *added);
    if (!added)
        return NULL;
    *added = (program){first, device, source->defines, PTHREAD_MUTEX_INITIALIZER};
    return heft_table_put_name(&programs_by_name, source->name, added) ? added : NULL;
}

/* NULL if there is no such code, or the driver refuses it. */
static void *load_stored(const heft_device *device, const heft_stored *stored)
{
    heft_file file;
    size_t size;
    if (!heft_stored_read(stored, &file, &size))
        return NULL;
    heft_code code = {(void *)file.bytes, size};
    void *module = NULL;
    heft_error ignored;
    heft_status status = device->driver->load(device, &code, &module, &ignored);
    heft_file_close(&file);
    return status == HEFT_OK ? module : NULL;
}

static heft_status build(const heft_device *device, const heft_source *source, const char *folder,
                         void **module, heft_error *error)
{
    const heft_driver *driver = device->driver;
    if (!folder)
        return driver->compile(device, source, module, NULL, error);

    const char *compiler;
    HEFT_TRY(driver->compiler(device, &compiler, error));
    const char *const facts[] = {source->text, source->defines, compiler, NULL};
    heft_stored stored;
    heft_stored_locate(&stored, folder, ".code", facts);
    *module = load_stored(device, &stored);
    if (*module)
        return HEFT_OK;

    heft_code code = {0};
    HEFT_TRY(driver->compile(device, source, module, &code, error));
    if (code.size)
        heft_stored_write(&stored, code.bytes, code.size);
    heft_free(code.bytes);
    return HEFT_OK;
}

static heft_status find_function(program *owner, const char *name, void **function,
                                 heft_error *error)
{
    for (const entry_point *known = owner->entry_points; known; known = known->next) {
        if (strcmp(known->name, name) == 0) {
            *function = known->function;
            return HEFT_OK;
        }
    }
    size_t name_size = strlen(name) + 1;
    entry_point *added = heft_alloc(1, sizeof *added + name_size);
    if (!added)
        return heft_out_of_memory(error);
    const heft_device *device = owner->device;
    heft_status status = device->driver->find(device, owner->module, name, function, error);
    if (status != HEFT_OK) {
        heft_free(added);
        return status;
    }
    added->next = owner->entry_points;
    added->function = *function;
    memcpy(added->name, name, name_size);
    owner->entry_points = added;
    return HEFT_OK;
}

static heft_status build_and_find(program *wanted, const heft_source *source, const char *entry,
                                  const char *folder, void **function, heft_error *error)
{
    if (!wanted->module) {
        void *module;
        HEFT_TRY(build(wanted->device, source, folder, &module, error));
        wanted->module = module;
    }
    return find_function(wanted, entry, function, error);
}

heft_status heft_device_function(const heft_device *device, const heft_source *source,
                                 const char *entry, const char *folder, void **function,
                                 heft_error *error)
{
    HEFT_TRY(heft_device_check(device, error));
    if (!device->driver->compile)
        return heft_fail(error, HEFT_UNSUPPORTED, "%s cannot run the GPU program '%s'",
                         device->name, source->name);

    pthread_mutex_lock(&table_lock);
    program *wanted = find_or_add(device, source);
    pthread_mutex_unlock(&table_lock);
    if (!wanted)
        return heft_out_of_memory(error);

    pthread_mutex_lock(&wanted->lock);
    heft_status status = build_and_find(wanted, source, entry, folder, function, error);
    pthread_mutex_unlock(&wanted->lock);
    return status;
}
