// How host code calls the runtime: a function sends its name, and its arguments as words.
#pragma once

#include "../driver_types.h"

__WL_C long __wl_request(const char* name, const unsigned long* words, int count);

// Each argument with a cast and a comma. A macro cannot call itself, so the list is scanned again and again.
#define __WL_WORDS(...) __WL_SCAN(__WL_SCAN(__WL_SCAN(__WL_SCAN(__WL_SCAN(__VA_OPT__(__WL_WORD(__VA_ARGS__)))))))
#define __WL_WORD(first, ...) (unsigned long)(first), __VA_OPT__(__WL_NEXT_WORD __WL_BRACKETS(__VA_ARGS__))
#define __WL_NEXT_WORD() __WL_WORD
#define __WL_BRACKETS ()
#define __WL_SCAN(...) __WL_SAME(__WL_SAME(__WL_SAME(__WL_SAME(__VA_ARGS__))))
#define __WL_SAME(...) __VA_ARGS__

// The body of such a function, which returns a Status.
#define __WL_REQUEST(Status, name, ...)                                       \
    {                                                                         \
        const unsigned long __words[] = {__WL_WORDS(__VA_ARGS__) 0};          \
        return (Status)__wl_request(name, __words, sizeof __words / 8 - 1);   \
    }
#define __WL_SEND(...) __WL_REQUEST(cudaError_t, __func__, __VA_ARGS__)
#define __WL_CALLED __WL_API cudaError_t
