// Quantised weights as the GPU keeps them: in tiles of 32 x 32, of which a warp loads whole lines.
//
// The host defines BITS, 4 or 8, for each integer; SPAN, the 16 or 32 weights of a row that share a
// scale; SCALE_TYPE; MINIMA, whether a span also has a number that is added to its weights; and
// TEAM, which is 1, 2, 4 or 8.
#pragma once

#include <cuda_fp16.h>

using Scale = SCALE_TYPE;
constexpr int SPANS = 32 / SPAN, WORDS = BITS;  // In one row of a tile.

// Four bits hold an integer plus this. Where there are minima, no integer is negative.
constexpr int ZERO = MINIMA ? 0 : 8;

// TEAM tiles side by side, as a warp takes them. A lane has TEAM rows of tile lane % TEAM, and its
// n-th is row lane ^ n.
struct __align__(16) Tiles {
    // A word has four signed bytes, or eight integers of four bits: the first four in the low
    // halves of its bytes, and the others in the high halves, with their top bits flipped.
    int4 quads[TEAM][WORDS / 4][32];
    Scale factors[1 + MINIMA][SPANS][32][TEAM];  // The scales, and then the minima.

    // Weight 8 * eighth + i of a row.
    __device__ float weight(unsigned row, unsigned eighth, int i) const {
        const unsigned lane = row - row % TEAM + eighth / 4, n = lane ^ row, span = 8 * eighth % 32 / SPAN;
        const unsigned place = BITS == 4 ? eighth % 4 : eighth % 4 * 2 + i / 4;
        const int word = ((const int*)&quads[n][place / 4][lane])[place % 4];
        const int integer = BITS == 4 ? ((word ^ 0x80808080) >> (i % 4 * 8 + i / 4 * 4) & 15) - ZERO
                                      : (signed char)(word >> i % 4 * 8);
        return fmaf(factors[0][span][lane][n], integer, MINIMA ? (float)factors[MINIMA][span][lane][n] : -0.0f);
    }
};
