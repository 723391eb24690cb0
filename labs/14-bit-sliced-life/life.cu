// Lab 14: bit-sliced Life. README.md in this folder says how many cycles you have to beat.
//
// One generation, from `in` to `out`. A board is `count` words, `across` of them to a row. Bit 0
// of a word is its leftmost cell. The grid has a thread for each word.
using Word = unsigned long long;

__global__ void step(const Word* in, Word* out, int across, int count) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;

    // words[1][1] is this thread's word, among its eight neighbours. The board's edges wrap.
    const int x = i % across, start = i - x;
    const int rows[3] = {(start ? start : count) - across, start, start + across < count ? start + across : 0};
    const int columns[3] = {(x ? x : across) - 1, x, x + 1 < across ? x + 1 : 0};
    Word words[3][3];
    for (int r = 0; r < 3; r++)
        for (int c = 0; c < 3; c++) words[r][c] = in[rows[r] + columns[c]];

    // Your kernel goes here, in the place of this right but slow one: about 20 lines.
    Word next = 0;
    for (int bit = 0; bit < 64; bit++) {
        const int self = words[1][1] >> bit & 1;
        int neighbours = -self;
        for (int r = 0; r < 3; r++) {
            neighbours += bit > 0 ? words[r][1] >> (bit - 1) & 1 : words[r][0] >> 63;
            neighbours += words[r][1] >> bit & 1;
            neighbours += bit < 63 ? words[r][1] >> (bit + 1) & 1 : words[r][2] & 1;
        }
        next |= Word(neighbours == 3 || (neighbours == 2 && self)) << bit;
    }
    out[i] = next;
}
