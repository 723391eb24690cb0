// A scalar of BLAS, of the type SCALE: the host has given either its value or its address.
#pragma once

struct Factor {
    const SCALE* address;
    SCALE value;

    __device__ SCALE get() const { return address ? *address : value; }
};
