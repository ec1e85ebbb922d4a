/* Enough of libcuda for numba-cuda to load and launch kernels on one sm_90 device. It runs none. */

#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define HANDLE ((void *)0x100)

int stub_loads, stub_launches;
static __thread void *context, *last_launch[3];

void stub_last_launch(void **found) { memcpy(found, last_launch, sizeof last_launch); }

static int succeed(void) { return 0; }
static int zero(int *value) { *value = 0; return 0; }
static int one(int *value) { *value = 1; return 0; }
static int handle(void **value) { *value = HANDLE; return 0; }
static int version(int *value) { *value = 13000; return 0; }
static int name(char *text) { strcpy(text, "stub"); return 0; }
static int get_context(void **value) { *value = context; return 0; }
static int set_context(void *value) { context = value; return 0; }
static int pop_context(void **value) { *value = context; context = 0; return 0; }
static int stream_context(void *stream, void **value) { return handle(value); }

static int attribute(int *value, int which) {
    enum { MAJOR = 75, MINOR = 76 };
    *value = which == MAJOR ? 9 : which == MINOR ? 0 : 1024;
    return 0;
}

static int load(void **library) {
    usleep(50000); /* as a real one takes time, in which other threads arrive */
    *library = (char *)HANDLE + __sync_add_and_fetch(&stub_loads, 1);
    return 0;
}

struct launch_config { unsigned grid[3], block[3], shared_bytes; void *stream; };

static int launch(const struct launch_config *config, void *kernel, void ***arguments) {
    enum { ADDRESS = 4, LENGTH }; /* among the values that Numba passes for an array */
    last_launch[0] = config->stream;
    last_launch[1] = *arguments[ADDRESS];
    last_launch[2] = *arguments[LENGTH];
    __sync_fetch_and_add(&stub_launches, 1);
    return 0;
}

static const struct { const char *name; void *function; } functions[] = {
    {"cuDriverGetVersion", version},
    {"cuDeviceGetCount", one},
    {"cuDeviceGet", zero},
    {"cuDeviceGetName", name},
    {"cuDeviceGetAttribute", attribute},
    {"cuDevicePrimaryCtxRetain", handle},
    {"cuCtxGetCurrent", get_context},
    {"cuCtxSetCurrent", set_context},
    {"cuCtxPushCurrent", set_context},
    {"cuCtxPopCurrent", pop_context},
    {"cuCtxGetDevice", zero},
    {"cuStreamGetCtx", stream_context},
    {"cuLibraryLoadData", load},
    {"cuLibraryGetKernel", handle},
    {"cuKernelGetFunction", handle},
    {"cuLaunchKernelEx", launch},
};

int cuGetProcAddress_v2(const char *symbol, void **function, int since, uint64_t flags, int *fault) {
    *function = succeed;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!strcmp(symbol, functions[i].name)) *function = functions[i].function;
    if (fault) *fault = 0;
    return 0;
}

int cuInit(unsigned flags) { return 0; }
int cuDriverGetVersion(int *value) { return version(value); }
int cuGraphLaunch(void *graph, void *stream) { return 0; }
