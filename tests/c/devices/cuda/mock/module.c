/* Modules and launches. A cubin describes each kernel in a section named .nv.info.KERNEL. */
#include <elf.h>
#include <stdio.h>
#include <string.h>

#include "state.h"

enum {
    FORMAT_WITH_PAYLOAD = 4,
    ATTRIBUTE_MAX_THREADS = 0x05,
    ATTRIBUTE_PARAMETER = 0x17,
    LARGEST_BLOCK = 1024,
};

struct CUmod_st {
    bool is_ptx;
    _Alignas(Elf64_Ehdr) char image[];
};

/* For PTX, no parameters are known. */
struct CUfunc_st {
    int parameter_count;
    uint32_t largest_block;
};

static const Elf64_Shdr *sections_of(const char *image)
{
    return (const Elf64_Shdr *)(image + ((const Elf64_Ehdr *)image)->e_shoff);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    TRY(admit_outside_capture(__func__));
    bool is_ptx = strncmp(image, ELFMAG, SELFMAG) != 0;
    if (is_ptx && !strstr(image, ".target sm_"))
        return CUDA_ERROR_INVALID_IMAGE;
    const Elf64_Ehdr *header = image;
    size_t size =
        is_ptx ? strlen(image) + 1 : header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr);
    *module = create_handle(MODULE, sizeof **module + size);
    if (!*module)
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*module)->is_ptx = is_ptx;
    memcpy((*module)->image, image, size);
    return CUDA_SUCCESS;
}

/* Each attribute is a format, a code, and two bytes that are a value or the size of a payload. */
static void read_attributes(const char *at, const char *end, struct CUfunc_st *function)
{
    while (at < end) {
        uint16_t size = 0;
        if (at[0] == FORMAT_WITH_PAYLOAD)
            memcpy(&size, at + 2, sizeof size);
        if (at[1] == ATTRIBUTE_PARAMETER)
            function->parameter_count++;
        if (at[1] == ATTRIBUTE_MAX_THREADS)
            memcpy(&function->largest_block, at + 4, sizeof function->largest_block);
        at += 4 + size;
    }
}

static bool describe(CUmodule module, const char *name, struct CUfunc_st *function)
{
    const char *image = module->image;
    char wanted[256];
    snprintf(wanted, sizeof wanted, module->is_ptx ? ".entry %s(" : ".nv.info.%s", name);
    if (module->is_ptx)
        return strstr(image, wanted) != NULL;

    const Elf64_Ehdr *header = (const Elf64_Ehdr *)image;
    const Elf64_Shdr *sections = sections_of(image);
    const char *names = image + sections[header->e_shstrndx].sh_offset;
    for (int i = 0; i < header->e_shnum; i++) {
        if (strcmp(names + sections[i].sh_name, wanted) == 0) {
            const char *start = image + sections[i].sh_offset;
            read_attributes(start, start + sections[i].sh_size, function);
            return true;
        }
    }
    return false;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name)
{
    TRY(admit_outside_capture(__func__));
    TRY(check_handle(__func__, MODULE, hmod));
    struct CUfunc_st function = {.largest_block = LARGEST_BLOCK};
    if (!describe(hmod, name, &function))
        return CUDA_ERROR_NOT_FOUND;
    *hfunc = create_handle(FUNCTION, sizeof function);
    if (!*hfunc)
        return CUDA_ERROR_OUT_OF_MEMORY;
    **hfunc = function;
    return CUDA_SUCCESS;
}

/* heft's kernels take pairs of an address and an offset, then a struct. */
static CUresult read_buffers(const char *call, CUfunction function, void **arguments,
                             operation *launch)
{
    for (int i = 0; i < function->parameter_count; i++)
        if (!arguments[i])
            return violation(call, CUDA_ERROR_INVALID_VALUE, "an argument is missing");
    for (int i = 0; i < function->parameter_count / 2 && i < MOST_BUFFERS; i++) {
        int64_t offset;
        memcpy(&launch->buffers[i], arguments[2 * i], sizeof launch->buffers[i]);
        memcpy(&offset, arguments[2 * i + 1], sizeof offset);
        launch->buffers[i] += (CUdeviceptr)offset;
    }
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra)
{
    TRY(check_handle(__func__, FUNCTION, f));
    uint64_t block = (uint64_t)blockDimX * blockDimY * blockDimZ;
    if (block == 0 || block > f->largest_block || blockDimZ > 64)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE, "the block does not suit the kernel");
    if (!gridDimX || !gridDimY || !gridDimZ || gridDimX > INT32_MAX || gridDimY > UINT16_MAX ||
        gridDimZ > UINT16_MAX)
        return violation(__func__, CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
    if (sharedMemBytes || extra)
        return violation(__func__, CUDA_ERROR_NOT_SUPPORTED, "that kind of launch is not imitated");

    operation launch = {.is_launch = true};
    TRY(read_buffers(__func__, f, kernelParams, &launch));
    return submit(__func__, hStream, &launch);
}
