// The routines for what the hardware has no instruction for. A module gets those that it uses.

typedef unsigned u32;
typedef unsigned long long u64;
typedef long long i64;

#define BITS(To, value) __builtin_bit_cast(To, value)

#include "memory.h"
#include "long_division.h"
#include "double.h"
#include "conversions.h"
#include "float_reduction.h"
#include "wide.h"
#include "exact.h"
#include "exponentials.h"
#include "trigonometry.h"
#include "statistics.h"
#include "ptx.h"
