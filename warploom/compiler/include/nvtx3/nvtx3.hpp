// The everyday part of NVTX's C++ interface.
#pragma once

#include <string>

#include "../nvToolsExt.h"

namespace nvtx3 {

struct scoped_range {
    explicit scoped_range(const std::string& text = "") { nvtxRangePushA(text.c_str()); }
    scoped_range(const scoped_range&) = delete;
    ~scoped_range() { nvtxRangePop(); }
};

inline void mark(const std::string& text) { nvtxMarkA(text.c_str()); }

}  // namespace nvtx3

#define NVTX3_FUNC_RANGE() ::nvtx3::scoped_range __wl_function_range{__func__}
