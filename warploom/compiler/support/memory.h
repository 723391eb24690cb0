// Copying, filling and comparing bytes. Of a size_t, they take only the low half.

typedef u32 __attribute__((may_alias)) word;

void* memcpy(void* to, const void* from, u32 bytes) {
    char* t = to;
    const char* f = from;
    if ((((u64)t | (u64)f) & 3) == 0)
        for (; bytes >= 4; bytes -= 4, t += 4, f += 4) *(word*)t = *(const word*)f;
    while (bytes--) *t++ = *f++;
    return to;
}

void* memmove(void* to, const void* from, u32 bytes) {
    if ((u32)((u64)to - (u64)from) >= bytes) return memcpy(to, from, bytes);
    while (bytes--) ((char*)to)[bytes] = ((const char*)from)[bytes];
    return to;
}

void* memset(void* to, int byte, u32 bytes) {
    char* t = to;
    if (((u64)t & 3) == 0)
        for (; bytes >= 4; bytes -= 4, t += 4) *(word*)t = (byte & 0xff) * 0x01010101u;
    while (bytes--) *t++ = byte;
    return to;
}

int memcmp(const void* left, const void* right, u32 bytes) {
    for (const unsigned char *l = left, *r = right; bytes--; ++l, ++r)
        if (*l != *r) return *l - *r;
    return 0;
}
