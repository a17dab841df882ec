#include "ort/swap/elf_file.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __aarch64__
static const int own_machine = EM_AARCH64;
#else
static const int own_machine = EM_X86_64;
#endif

typedef struct bytes {
    const char *data;
    size_t size;
} bytes;

/* Empty if it is not all in the file. */
static bytes part_of(bytes file, uint64_t offset, uint64_t size)
{
    const bool fits = offset <= file.size && size <= file.size - offset;
    return fits ? (bytes){file.data + offset, size} : (bytes){file.data, 0};
}

static bool read_entry(bytes file, uint64_t table, uint64_t index, void *entry, size_t size)
{
    const bytes found = part_of(file, table + index * size, size);
    memcpy(entry, found.data, found.size);
    return found.size == size;
}

/* ONNX Runtime's messages name its source files. This one's name is in two parts, so that heft's
 * own files do not have it. */
static bool names_onnxruntime(bytes text)
{
    static const char stem[] = "inference_session";
    static const char suffix[] = ".cc";
    const char *end = text.data + text.size;
    for (const char *at = text.data; (at = memmem(at, (size_t)(end - at), stem, strlen(stem)));) {
        at += strlen(stem);
        if ((size_t)(end - at) >= strlen(suffix) && memcmp(at, suffix, strlen(suffix)) == 0)
            return true;
    }
    return false;
}

/* Its constants, which are a small part of the largest libraries; or failing that, all of it. */
static bytes constants_of(bytes file, const ElfW(Ehdr) * header)
{
    static const char name[] = ".rodata";
    ElfW(Shdr) names;
    ElfW(Shdr) section;
    if (!read_entry(file, header->e_shoff, header->e_shstrndx, &names, sizeof names))
        return file;
    for (int i = 0; i < header->e_shnum; i++) {
        if (!read_entry(file, header->e_shoff, (uint64_t)i, &section, sizeof section))
            break;
        const bytes own = part_of(file, names.sh_offset + section.sh_name, sizeof name);
        if (own.size > 0 && memcmp(own.data, name, sizeof name) == 0)
            return part_of(file, section.sh_offset, section.sh_size);
    }
    return file;
}

static heft_elf_facts read_facts(bytes file)
{
    const size_t smallest_onnxruntime = 1 << 20;
    ElfW(Ehdr) header;
    if (!read_entry(file, 0, 0, &header, sizeof header) || memcmp(header.e_ident, ELFMAG, SELFMAG))
        return (heft_elf_facts){0};
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != own_machine)
        return (heft_elf_facts){.is_elf = true, .is_foreign = true};
    heft_elf_facts facts = {.is_elf = true};
    ElfW(Phdr) segment;
    for (int i = 0; i < header.e_phnum; i++) {
        if (!read_entry(file, header.e_phoff, (uint64_t)i, &segment, sizeof segment) ||
            segment.p_type != PT_INTERP)
            continue;
        const bytes loader = part_of(file, segment.p_offset, segment.p_filesz);
        facts.has_loader = true;
        facts.is_foreign = memmem(loader.data, loader.size, "ld-musl", strlen("ld-musl")) != NULL;
    }
    facts.holds_onnxruntime =
        file.size >= smallest_onnxruntime && names_onnxruntime(constants_of(file, &header));
    return facts;
}

heft_elf_facts heft_read_elf_facts(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return (heft_elf_facts){0};
    struct stat status;
    void *data = MAP_FAILED;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
        data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    close(descriptor);
    if (data == MAP_FAILED)
        return (heft_elf_facts){0};
    const heft_elf_facts facts = read_facts((bytes){data, (size_t)status.st_size});
    munmap(data, (size_t)status.st_size);
    return facts;
}
