#pragma once
#include <cuda_runtime.h>

#ifdef __cplusplus
void first(int* x), second(int* x);
extern "C"
#endif
int* zeros(int count);
