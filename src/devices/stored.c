#include "devices/stored.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <xxhash.h>

#include "base/system/new_file.h"

void heft_stored_locate(heft_stored *stored, const char *folder, const char *suffix,
                        const char *const *facts)
{
    stored->key = 0;
    for (; *facts; facts++)
        stored->key = XXH3_64bits_withSeed(*facts, strlen(*facts) + 1, stored->key);
    int length = 0;
    if (folder && *folder)
        length =
            snprintf(stored->path, PATH_MAX, "%s/%016" PRIx64 "%s", folder, stored->key, suffix);
    if (length <= 0 || length >= PATH_MAX)
        stored->path[0] = '\0';
}

/* Ends each file. The seed makes it fail for a file that was meant for another key. */
static uint64_t checksum(const heft_stored *stored, const void *bytes, size_t size)
{
    return XXH3_64bits_withSeed(bytes, size, stored->key);
}

bool heft_stored_read(const heft_stored *stored, heft_file *file, size_t *size)
{
    heft_error ignored;
    if (!stored->path[0] || heft_file_read(stored->path, file, &ignored) != HEFT_OK)
        return false;
    if (file->size >= sizeof(uint64_t)) {
        *size = file->size - sizeof(uint64_t);
        uint64_t sum = checksum(stored, file->bytes, *size);
        if (memcmp(&sum, file->bytes + *size, sizeof sum) == 0)
            return true;
    }
    heft_file_close(file);
    return false;
}

void heft_stored_write(const heft_stored *stored, const void *bytes, size_t size)
{
    heft_error ignored;
    if (!stored->path[0] || heft_make_folders(stored->path, &ignored) != HEFT_OK)
        return;
    heft_new_file file;
    if (heft_new_file_open_entry(stored->path, &file, &ignored) == HEFT_OK) {
        uint64_t sum = checksum(stored, bytes, size);
        fwrite(bytes, 1, size, file.stream);
        fwrite(&sum, sizeof sum, 1, file.stream);
        heft_new_file_publish(&file, &ignored);
    }
    heft_new_file_release(&file);
}
