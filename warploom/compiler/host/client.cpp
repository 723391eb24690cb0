// What every host program is linked with: its start, and its line to the runtime in Python.
//
// The program sends a request, then obeys the runtime's orders until one of them is RETURN.
// Global memory is mapped at the GPU's own addresses, closed until the runtime opens a part of it.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <unwind.h>

#include "arithmetic.h"
#include "driver_types.h"

typedef unsigned long Word;
struct dim3 { unsigned x, y, z; };
struct Header { char name[48]; Word thread, bytes; };
enum Order : Word { RETURN, READ, WRITE, CALL, PROTECT, TRACE };
struct Frames { Word count, addresses[64]; };

extern "C" {
extern char __executable_start[];
[[gnu::weak]] extern char __start_wl_managed[], __stop_wl_managed[];
extern void (*__init_array_start[])(int, char**, char**), (*__init_array_end[])(int, char**, char**);
void* __dso_handle = &__dso_handle;
int __cxa_atexit(void (*)(void*), void*, void*);
int __libc_start_main(void*, int, char**, void*, void*, void*, void*);
[[gnu::weak]] extern const char __wl_python[];  // The interpreter of the warploom that linked it.
[[gnu::weak]] int __wl_main(int, char**, char**) __asm__("main");
}

static int line;
static pid_t owner;  // A process that is forked from this one has no part in the line.
static Word dram_start, dram_bytes;
static pthread_mutex_t turn = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static volatile Word requests;
static volatile bool has_callbacks;
static char chunk[1 << 16];
static thread_local volatile bool copying;

static void transmit(const void* data, Word bytes) {
    for (long sent; bytes; bytes -= sent, data = (const char*)data + sent)
        while ((sent = send(line, data, bytes, MSG_NOSIGNAL)) < 0)
            if (errno != EINTR) _exit(1);
}

static void receive(void* data, Word bytes) {
    for (long got; bytes; bytes -= got, data = (char*)data + got)
        while ((got = recv(line, data, bytes, 0)) <= 0)
            if (!got || errno != EINTR) _exit(1);
}

static void message(const char* name, const void* data, Word bytes) {
    Header header = {{}, (Word)pthread_self(), bytes};
    strncpy(header.name, name, sizeof header.name);
    transmit(&header, sizeof header);
    transmit(data, bytes);
}

static _Unwind_Reason_Code note_frame(_Unwind_Context* context, void* data) {
    Frames& frames = *(Frames*)data;
    int exact = 0;  // Otherwise it is a return address, which may belong to the next line.
    Word address = _Unwind_GetIPInfo(context, &exact);
    frames.addresses[frames.count++] = address - !exact - (Word)__executable_start;
    return frames.count < 64 ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void send_frames(const char* name, Frames frames) {
    _Unwind_Backtrace(note_frame, &frames);
    message(name, frames.addresses, frames.count * sizeof(Word));
}

// Data passes through `chunk`, so that a bad pointer is a crash between two messages.
static void obey(Word order, Word a, Word b, Word c, Word d) {
    copying = order == READ || order == WRITE;
    for (Word size; copying && b; a += size, b -= size) {
        size = b < sizeof chunk ? b : sizeof chunk;
        if (order == READ) message("data", memcpy(chunk, (void*)a, size), size);
        else receive(chunk, size), memcpy((void*)a, chunk, size);
    }
    copying = false;
    if (order == CALL) {
        Word result = ((Word(*)(Word, Word, Word))a)(b, c, d);
        fflush(stdout);
        message("returned", &result, sizeof result);
    }
    if (order == PROTECT) mprotect((void*)a, b, c ? PROT_READ | PROT_WRITE : PROT_NONE);
    if (order == TRACE) send_frames("frames", {});
}

extern "C" long __wl_request(const char* name, const Word* words, int count) {
    if (getpid() != owner) return cudaErrorInitializationError;
    int saved = errno;
    fflush(stdout);  // Before anything that a kernel prints.
    pthread_mutex_lock(&turn);
    requests = requests + 1;
    if (strstr(name, "Callback") || strstr(name, "HostFunc") || strstr(name, "GraphLaunch")) has_callbacks = true;
    message(name, words, count * sizeof(Word));
    Word order[5];
    while (receive(order, sizeof order), order[0] != RETURN)
        obey(order[0], order[1], order[2], order[3], order[4]);
    pthread_mutex_unlock(&turn);
    errno = saved;
    return order[1];
}

template <typename... Words> static long request(const char* name, Words... words) {
    Word all[] = {(Word)words...};
    return __wl_request(name, all, sizeof...(words));
}

static void on_signal(int number, siginfo_t* info, void*) {
    if (getpid() != owner) return signal(number, SIG_DFL), (void)raise(number);
    Word address = (Word)info->si_addr;
    if (number == SIGSEGV && address - dram_start < dram_bytes && request("touch", address)) return;
    pthread_mutex_lock(&turn);
    fflush_unlocked(stdout);
    send_frames("crashed", {3, {(Word)number, address, copying}});
    _exit(128 + number);
}

// A program that is busy with itself would not notice that the runtime has gone. If it has fallen
// silent, it may also be waiting for one of its callbacks, which this thread then gets to run.
static void* watch_runtime(void*) {
    pollfd watched = {line, POLLRDHUP, 0};
    for (Word seen = 0; poll(&watched, 1, 500) <= 0; seen = requests) {
        if (!has_callbacks || seen != requests || pthread_mutex_trylock(&turn)) continue;
        has_callbacks = false;
        request("silent", 0);
        pthread_mutex_unlock(&turn);
    }
    _exit(1);
}

// A program that is started by itself turns into `warploom run`, which starts it again.
static void become_runtime(int argc, char** argv) {
    static char self[PATH_MAX], named[PATH_MAX];
    if (!__wl_python || !realpath("/proc/self/exe", self)) return;
    const char **words = (const char**)calloc(argc + 16, sizeof(char*)), **next = words;
    const char* const command[] = {__wl_python, "-P", "-m", "warploom", "run"};
    for (const char* word : command) *next++ = word;
    const char* const settings[][2] = {
        {"--backend", "WARPLOOM_BACKEND"}, {"--config", "WARPLOOM_CONFIG"}, {"--max-cycles", "WARPLOOM_MAX_CYCLES"}};
    for (auto [option, variable] : settings)
        if (const char* value = getenv(variable); value && *value) *next++ = option, *next++ = value;
    *next++ = "--";
    *next++ = argc && realpath(argv[0], named) && !strcmp(named, self) ? argv[0] : self;
    for (int n = 1; n < argc; ++n) *next++ = argv[n];
    execv(words[0], (char**)words);
    execvp(words[3], (char**)words + 3);  // That interpreter is gone: try the command on PATH.
}

static void prepare(int argc, char** argv, char** environment) {
    int dram;
    const char* given = getenv("WARPLOOM_HOST");
    if (!given) become_runtime(argc, argv);
    if (!given || sscanf(given, "%d %d %lu %lu", &line, &dram, &dram_start, &dram_bytes) != 4)
        fputs("this program needs warploom: start it with `warploom run`\n", stderr), _exit(1);
    unsetenv("WARPLOOM_HOST");
    owner = getpid();
    fcntl(line, F_SETFD, FD_CLOEXEC);
    if (mmap((void*)dram_start, dram_bytes, PROT_NONE, MAP_SHARED, dram, 0) != (void*)dram_start)
        fputs("warploom: cannot map the GPU's memory\n", stderr), _exit(1);
    close(dram);

    static char spare_stack[1 << 18];  // For when the stack itself has overflowed.
    stack_t stack = {spare_stack, 0, sizeof spare_stack};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    for (int number : crashes) sigaction(number, &action, nullptr);
    if (!__wl_main) signal(SIGINT, SIG_IGN);  // Whether Ctrl-C ends a call is up to Python.
    pthread_t watcher;
    pthread_create(&watcher, nullptr, watch_runtime, nullptr);

    request("start", __executable_start, __start_wl_managed, __stop_wl_managed, malloc, free);
    __cxa_atexit([](void*) { request("finish", 0); }, nullptr, nullptr);
    for (auto constructor = __init_array_start; constructor != __init_array_end; ++constructor)
        (*constructor)(argc, argv, environment);
}

static int run(int argc, char** argv, char** environment) {
    if (__wl_main) return __wl_main(argc, argv, environment);
    for (Word job[3];;) request("idle", job), ((void (*)(Word, Word))job[0])(job[1], job[2]);
}

struct Configuration { dim3 grid, block; size_t shared; void* stream; };
static thread_local Configuration configurations[16];  // An argument may launch a kernel itself.
static thread_local unsigned depth;

extern "C" {
#ifdef __aarch64__
__asm__(".globl _start\n_start: mov x29, 0\n mov x30, 0\n mov x1, x0\n mov x0, sp\n bl __wl_start");
#else
__asm__(".globl _start\n_start: mov %rsp, %rdi\n mov %rdx, %rsi\n and $-16, %rsp\n call __wl_start");
#endif
void __wl_start(Word* stack, void* finish) {
    __libc_start_main((void*)run, stack[0], (char**)stack + 1, (void*)prepare, 0, finish, stack);
}

int atexit(void (*function)()) noexcept {
    return __cxa_atexit((void (*)(void*))function, nullptr, __dso_handle);
}

// Clang registers each kernel and variable under the name that it has on the device.
// Its "binary" is the tag of the source file, for names that several files have.
struct FatBinary { int magic, version; const char* tag; };
const char* __cudaRegisterFatBinary(FatBinary* binary) { return binary->tag; }
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterFunction(const char* tag, void* stub, char*, char* name) {
    request("kernel", stub, name, strlen(name), strtoul(tag, nullptr, 16));
}
void __cudaRegisterVar(const char* tag, void* copy, char*, char* name, int, size_t bytes, int constant) {
    request("variable", copy, name, strlen(name), strtoul(tag, nullptr, 16), bytes, constant);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void* stream) {
    configurations[depth++ % 16] = {grid, block, shared, stream};
    return 0;
}
unsigned __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared, void** stream) {
    Configuration& top = configurations[--depth % 16];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return 0;
}
long cudaLaunchKernel(void* kernel, dim3 g, dim3 b, void** arguments, size_t shared, void* stream) {
    return request(__func__, kernel, arguments, shared, stream, g.x, g.y, g.z, b.x, b.y, b.z);
}

long cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    int figures[128];  // By attribute.
    if (long error = request(__func__, properties, device, figures)) return error;
    *properties = {"warploom", dram_bytes};
#define COPY(name, number, member) properties->member = figures[number];
    __WL_ATTRIBUTES(COPY)
    return cudaSuccess;
}

#define NAME(name, number, text) error == number ? #name :
#define TEXT(name, number, text) error == number ? text :
const char* cudaGetErrorName(int error) { return __WL_ERRORS(NAME) "unrecognized error code"; }
const char* cudaGetErrorString(int error) { return __WL_ERRORS(TEXT) "unrecognized error code"; }
}
