// printf and assert. A kernel only notes what it was given; the host formats it after the launch.
#pragma once

#ifdef __CUDA_ARCH__
extern "C" {
// The number of words asked for so far, then the records. A record has a mark with its length,
// then the format and each argument: a letter for its kind, and its value in two words. Text that
// may change is copied: its value is followed by its length, and by its bytes.
inline __device__ volatile unsigned __wl_output[1 + __WL_OUTPUT_WORDS];
// The address and the words of a buffer that cudaDeviceSetLimit has put in the place of that one.
inline __device__ unsigned __wl_output_place[2];
inline __device__ volatile unsigned __wl_assertions[__WL_ASSERTION_SLOTS];
}

namespace __wl {

constexpr int NO_TEXT = -1;

__WL_DEVICE bool is_among(char letter, const char* letters) {
    _Pragma("nounroll") while (*letters && *letters != letter) ++letters;
    return *letters;
}

// A negative `most` is no limit.
__WL_DEVICE int text_length(const char* text, int most) {
    if ((size_t)text < __WL_SHARED_BASE) return NO_TEXT;  // Below every kind of memory.
    int length = 0;
    _Pragma("nounroll") while (length != most && text[length]) ++length;
    return length;
}

// How many bytes the format prints of argument `index`, if it takes that as a string. `previous` is
// the argument before it, which a precision of * takes.
__WL_DEVICE int printed_length(const char* format, int index, int previous, const char* text) {
    _Pragma("nounroll") while (*format && index >= 0) {
        if (*format++ != '%') continue;
        int precision = -1;
        _Pragma("nounroll") for (; is_among(*format, "0123456789.*-+ #hlzjtL"); ++format) {
            if (*format == '.') precision = 0;
            else if (*format == '*') --index, precision = precision < 0 ? -1 : previous;
            else if (precision >= 0 && *format >= '0' && *format <= '9') precision = 10 * precision + *format - '0';
        }
        if (index == 0 && *format == 's') return text_length(text, precision);
        if (is_among(*format, "diuoxXcspfFeEgGaA")) --index;
        if (*format == '%') ++format;
    }
    return NO_TEXT;
}

template <typename T> __WL_DEVICE int measure(const char* format, int index, int& previous, T value) {
    if constexpr (__is_pointer(T)) return printed_length(format, index, previous, (const char*)value);
    if constexpr (__is_integral(T) || __is_enum(T)) previous = (int)value;
    return NO_TEXT;
}

__WL_DEVICE unsigned noted_words(int length) { return length == NO_TEXT ? 3 : 4 + (length + 3u) / 4; }

template <typename T> __WL_DEVICE void note(volatile unsigned*& at, T value, int length) {
    unsigned long long bits;
    char kind = 'i';
    if constexpr (__is_same(T, float)) kind = 'f', bits = __float_as_uint(value);
    else if constexpr (__is_floating_point(T)) kind = 'd', bits = __double_as_longlong(value);
    else if constexpr (__is_class(T)) kind = 'f', bits = __float_as_uint(value);  // A half, say.
    else bits = (unsigned long long)value;
    at[0] = length == NO_TEXT ? kind : 't', at[1] = bits, at[2] = bits >> 32;
    if constexpr (__is_pointer(T)) {
        if (length != NO_TEXT) at[3] = length;
        _Pragma("nounroll") for (int n = 0; n < length; ++n) ((volatile char*)(at + 4))[n] = ((const char*)value)[n];
    }
    at += noted_words(length);
}

}  // namespace __wl

template <typename Format, typename... Values> __WL_DEVICE int printf(Format&& given, Values... values) {
    using namespace __wl;
    const char* format = given;
    if (!format) return -1;
    // A format that is a literal is left where it is.
    using Given = __remove_reference_t(Format);
    const bool is_literal = __is_array(Given) && __is_const(Given) && __isGlobal(format);
    int index = 0, previous = 0;
    const int lengths[] = {is_literal ? NO_TEXT : text_length(format, -1), measure(format, index++, previous, values)...};
    unsigned words = 1;
    _Pragma("unroll") for (int length : lengths) words += noted_words(length);

    const unsigned moved = __wl_output_place[0], room = moved ? __wl_output_place[1] : __WL_OUTPUT_WORDS;
    volatile unsigned* buffer = moved ? (volatile unsigned*)(size_t)moved : __wl_output;
    if (buffer[0] > room) return sizeof...(values);  // Asking for more could make the count wrap.
    const unsigned start = atomicAdd((unsigned*)buffer, words);
    if (start + words <= room) {
        volatile unsigned *record = buffer + 1 + start, *at = record + 1;
        note(at, format, lengths[index = 0]);
        (note(at, values, lengths[++index]), ...);
        record[0] = __WL_OUTPUT_MARK << 24 | words;  // Last, since a fault may come at any time.
    }
    return sizeof...(values);
}

__WL_DEVICE __attribute__((noreturn)) void __assert_fail(const char* text, const char*, unsigned line, const char*) {
    __wl_assertions[line % __WL_ASSERTION_SLOTS] = (size_t)text;
    __threadfence();
    __wl_assert_fail();
    __builtin_unreachable();
}
#else
template <typename Format, typename... Values> __WL_DEVICE int printf(Format&&, Values...) { return 0; }
__WL_DEVICE void __assert_fail(const char*, const char*, unsigned, const char*) {}
#endif

namespace std { using ::printf; }
