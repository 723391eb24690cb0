// Drains the trace port into a file, in the form that warploom/sim/trace_file.py reads.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "svdpi.h"
#include "verilated.h"

static std::FILE *trace_file, *instructions_file;

extern "C" svBit trace_open() {
    const char* descriptor = std::getenv("WARPLOOM_TRACE_FD");
    trace_file = descriptor ? fdopen(std::atoi(descriptor), "wb") : nullptr;
    return trace_file != nullptr;
}

extern "C" void trace_record(int core, int channel, int bytes, const svBitVecVal* payload) {
    const std::uint64_t cycle = Verilated::time() / 2000;
    const std::uint64_t header = cycle << 16 | channel << 8 | core;
    std::fwrite(&header, sizeof header, 1, trace_file);
    std::fwrite(payload, bytes, 1, trace_file);
}

// For a waveform, each instruction that was issued is listed once, with the time of that.
extern "C" svBit instructions_open() {
    const char* path = std::getenv("WARPLOOM_INSTRUCTIONS_FILE");
    instructions_file = path ? std::fopen(path, "w") : nullptr;
    return instructions_file != nullptr;
}

extern "C" void note_instruction(long long word) {
    static std::set<long long> seen;
    const unsigned long long now = Verilated::time();
    if (seen.insert(word).second) std::fprintf(instructions_file, "%llX %llu\n", word, now);
}

// Called from Python. Says whether all records so far could be written.
extern "C" int trace_flush() {
    return !trace_file || (std::fflush(trace_file) == 0 && !std::ferror(trace_file));
}

// For the markers of a waveform. They share the file of the instructions.
extern "C" void note_moment(const char* name) {
    const unsigned long long now = Verilated::time();
    if (instructions_file) std::fprintf(instructions_file, "@%s %llu\n", name, now);
}
