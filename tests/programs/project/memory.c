#include "project.h"

int* zeros(int count) {
    int* new;
    cudaMallocManaged((void**)&new, count * sizeof *new, cudaMemAttachGlobal);
    cudaMemset(new, 0, count * sizeof *new);
    return new;
}
