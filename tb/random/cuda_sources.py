"""Random CUDA sources whose behaviour is fully defined, to hold our compiler against the host's.

One function is compiled for both sides. ``kernel(in, out)`` runs it in each thread, and the host
function ``on_host(in, out, threads)`` runs it once for each of them. The statements aim at what a
back end gets wrong: pointers in constants and unions, virtual calls, structs by value, 64-bit and
narrow values, and more live values than there are registers.
"""

import random

INPUT_WORDS = 256
VARIABLES = 6

_FRAME = """
#pragma clang fp contract(off)
#ifdef __CUDA_ARCH__
#define GLOBAL __device__
#else
#define GLOBAL
#endif
#define BOTH __host__ __device__
#define CALLED __host__ __device__ __noinline__
typedef unsigned long long u64;
typedef unsigned u32;

GLOBAL u32 first[4] = {11, 22, 33, 44}, second = 55;
GLOBAL const u32* table[4] = {first + 3, &second, first, first + 1};
struct __attribute__((packed)) Named { char tag; const char* name; const u32* value; };
GLOBAL Named named[2] = {{1, "one", &second}, {2, "twelve", first + 2}};

struct Padded { char low; u32 high; };
union Mixed { Padded padded; unsigned char bytes[8]; };
union Carried { const void* pointer; u64 bits; double real; };
struct Small { unsigned short a; unsigned char b; };
struct Large { u64 wide[WIDE]; Small small; const u32* pointer; };

struct Shape {
    BOTH virtual u64 apply(u64 x) const { return x * 3; }
    BOTH virtual u32 sides() const = 0;
};
struct Tag { u32 tag = 7; BOTH virtual u32 label() const { return tag; } };
struct Square : Shape { BOTH u32 sides() const override { return 4; } };
struct Star : Tag, Shape {
    BOTH u64 apply(u64 x) const override { return x >> 7 ^ tag; }
    BOTH u32 sides() const override { return label() + 3; }
};

CALLED Mixed mixed(u64 x) {
    Mixed m;
    for (int n = 0; n < 8; ++n) m.bytes[n] = x >> 8 * n;
    return m;
}
CALLED Carried carry(Carried c, u64* to) { *(const void**)to = c.pointer; return c; }
CALLED Small swap(Small s, signed char by) {
    return {(unsigned short)(s.b + by), (unsigned char)s.a};
}
CALLED Large turn(Large l, u32 n, Small s) {
    l.wide[n % WIDE] += s.a + *l.pointer;
    l.small = s;
    return l;
}
CALLED u64 many(u64 a, u32 b, u64 c, short d, u64 e, u64 f, float g, u64 h, u64 i, bool j) {
    return a + b * c - d + (e ^ f) + (int)g + (j ? h : i);
}
CALLED u64 down(u64 x, u32 n) { return n ? down(x * 5 + n, n - 1) ^ x + down(x, n / 4) : x; }
CALLED u32 twice(u32 x) { return 2 * x; }
CALLED u32 flip(u32 x) { return ~x; }
GLOBAL u32 (*functions[2])(u32) = {twice, flip};

BOTH void run(const u32* in, u64* out, u32 t) {
    u32 DECLARE_NARROW;
    u64 DECLARE_WIDE;
    Square square;
    Star star;
    u32 own[8] = {};
    BODY
    RESULTS
}

__global__ void kernel(const u32* in, u64* out) { run(in, out + 12 * threadIdx.x, threadIdx.x); }
#ifndef __CUDA_ARCH__
void on_host(const u32* in, u64* out, int threads) {
    for (int t = 0; t < threads; ++t) run(in, out + 12 * t, t);
}
#endif
"""


class SourceWriter:
    """Writes the source of one seed. Each thread gives ``2 * VARIABLES`` results of 64 bits."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)

    def source(self, statements: int = 14) -> str:
        """A whole file, with this many statements at the top of its function."""
        numbers = range(VARIABLES)
        parts = {
            "DECLARE_NARROW": ", ".join(f"x{n} = {self._input()}" for n in numbers),
            "DECLARE_WIDE": ", ".join(f"w{n} = (u64){self._input()} << 32 | x{n}" for n in numbers),
            "BODY": "\n    ".join(self._statement(2) for _ in range(statements)),
            "RESULTS": " ".join(f"out[{n}] = x{n}, out[{VARIABLES + n}] = w{n};" for n in numbers),
            "WIDE": str(self.random.choice([1, 3, 9])),
        }
        text = _FRAME
        for name, part in parts.items():
            text = text.replace(name, part)
        return text

    def _input(self) -> str:
        return f"in[(t * 3 + {self.random.randrange(INPUT_WORDS)}) % {INPUT_WORDS}]"

    def _variable(self, letter: str) -> str:
        return f"{letter}{self.random.randrange(VARIABLES)}"

    def _expression(self, depth: int) -> str:
        """A u64, without signed overflow, division by zero or a shift beyond the width."""
        choose = self.random.choice
        if not depth:
            constant = choose([1, 255, 2**31, 2**32, 2**64 - 1, self.random.getrandbits(64)])
            return choose([self._variable("w"), f"(u64){self._variable('x')}", f"{constant}ull"])
        a, b, c = (self._expression(self.random.randrange(depth)) for _ in range(3))
        type_, bits = choose(
            [
                ("u64", 64),
                ("long long", 64),
                ("u32", 32),
                ("int", 32),
                ("short", 16),
                ("unsigned short", 16),
                ("signed char", 8),
                ("unsigned char", 8),
            ]
        )
        x, y = f"({type_}){a}", f"({type_}){b}"
        places = choose([f"{b} % {bits}", str(self.random.randrange(bits))])
        return "(u64)({})".format(
            choose(
                [
                    f"({type_})({a} {choose('+-*&|^')} {b})",
                    f"{a} {choose('+-*&|^')} ~{b}",
                    f"{x} {choose('/%')} ({type_})({b} >> {65 - bits} | 1)",
                    f"{x} {choose('/%')} {choose([3, 7, 10, 16, 100])}",
                    f"{x} >> {places}",
                    f"({type_})({a} << {places})",
                    f"{x} {choose(['<', '<=', '>', '>=', '==', '!='])} {y} ? {c} : {a}",
                    f"{x} < {y} ? {x} : {y}",
                    f"(u32){a} << {places} % 32"
                    f" | (u32){choose([a, c])} >> 1 >> (31 - {places} % 32)",
                    f"__builtin_{choose(['popcountll', 'clzll', 'ctzll', 'bswap64'])}({a} | 256)",
                    f"__builtin_bswap32({a})",
                    f"(unsigned __int128){a} * {b} >> 64",
                    f"(long long)((double){x} / 3.0 - (double)(int){b})",
                    f"(long long)((float){x} * 0.25f)",
                    f"__builtin_bit_cast(u32, (float)(short){a} * 1.7f + (float)(u32){b})",
                ]
            )
        )

    def _statement(self, depth: int) -> str:
        w, x, a, b = (
            self._variable("w"),
            self._variable("x"),
            self._expression(2),
            self._expression(1),
        )
        if depth and self.random.random() < 0.35:
            one, two, three = (self._statement(depth - 1) for _ in range(3))
            return self.random.choice(
                [
                    f"if (({b} + t) & 2) {{ {one} }} else {{ {two} }}",
                    f"for (u32 n = ({x} ^ t) % 4; n; --n) {{ {one} if ({w} & 8) break; {two} }}",
                    f"for (u64 n = 0; n < t % 3; ++n) {{ u32 old = x0; x0 = x1, x1 = old; {one} }}",
                    f"switch ({x} % 7) {{ case 0: {one} case 1: {two} break;"
                    f" case 2: {w} += 5; break;"
                    f" case 3: {three} break; case 5: {x} = 9; }}",
                ]
            )
        return self.random.choice(
            [
                *[f"{w} ^= {a};", f"{x} += {a};"] * 3,
                f"{x} += *table[{b} % 4] + *named[{w} & 1].value + named[{x} & 1].name[{w} % 3];",
                f"{{ Mixed m = mixed({a}); {x} += m.bytes[{b} % 8] + m.bytes[2]; }}",
                f"{{ Carried c; c.bits = {a}; u64 kept;"
                f" {w} += carry(c, &kept).bits * 3; {w} += kept; }}",
                f"{{ const Shape* s = {b} & 1 ? (Shape*)&square : &star;"
                f" {w} += s->apply({a}) + s->sides(); }}",
                f"{{ Small s = swap({{(unsigned short){a}, (unsigned char){x}}}, {b});"
                f" {x} ^= s.a << 8 | s.b; }}",
                f"{{ Large l = {{{{{a}}}, {{1, 2}}, table[{x} % 4]}};"
                f" Large r = turn(l, {x}, {{(unsigned short){w}, 3}});"
                f" {w} += r.wide[{b} % WIDE] + r.small.a + l.wide[0] + *r.pointer; }}",
                f"{w} += many({a}, x1, w2, x2, w3, w4, x3 % 999, w5, {b}, x4 & 1);",
                f"{w} += down({b}, {x} % 4) + functions[{x} & 1]({a});",
                f"own[{b} % 8] = {a}; ((unsigned char*)own)[{x} % 32] ^= {w}; {x} += own[{w} % 8];",
                self._pressure(w, x),
            ]
        )  # fmt: skip

    def _pressure(self, w: str, x: str) -> str:
        """Many values that are all live around a loop, and perhaps across a call in it."""
        count, call = self.random.choice([20, 70, 130, 280]), self.random.choice(["", "flip"])
        unrolled = f'_Pragma("unroll") for (int n = 0; n < {count}; ++n)'
        return (
            f"{{ u32 v[{count}]; {unrolled} v[n] = in[(t + n) % {INPUT_WORDS}] * ({x} + n);"
            f' _Pragma("nounroll") for (u32 r = 0; r <= {x} % 2; ++r) {{'
            f" u32 step = {call}(v[0] + r);"
            f" {unrolled} v[n] += v[(n + 7) % {count}] ^ step; }}"
            f" {unrolled} {w} += (u64)v[n] << n % 32; }}"
        )
