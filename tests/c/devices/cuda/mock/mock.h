/* A stand-in for libcuda.so.1, built into mock-cuda/ for use through LD_LIBRARY_PATH.
 *
 * It does everything at once, in the host's memory, behind addresses that the host cannot read.
 * Launches are checked against the kernel's cubin, but compute nothing. A call that breaks the
 * driver's rules is a violation: it is printed, counted and refused.
 *
 * It reads these from the environment whenever it needs them:
 *   MOCK_CUDA_VERSION     of the driver (13000)
 *   MOCK_CUDA_DEVICES     how many (1)
 *   MOCK_CUDA_CAPABILITY  of each (80)
 *   MOCK_CUDA_MEMORY      bytes of each (2^32)
 *   MOCK_CUDA_FAIL        a function that fails, by its exported name, or the number of one call,
 *                         from 1. "callback" tells callbacks that the device has failed.
 *   MOCK_CUDA_ERROR       the CUresult that it fails with (999)
 *   MOCK_CUDA_REPORT      if 1, the counts are printed at exit */
#ifndef HEFT_TESTS_CUDA_MOCK_H
#define HEFT_TESTS_CUDA_MOCK_H

/* So far: "calls", "violations", "contexts", "copies" and "launches" (both outside graphs),
 * "captures", "replays", "replayed_launches". Now: "handles" (all but modules, which last), "bytes"
 * of device memory, and for this thread "depth" of its stack of contexts, and "capturing". */
long mock_cuda_count(const char *what);

/* The function that was last made to fail, or "". */
const char *mock_cuda_failed_call(void);

#endif
