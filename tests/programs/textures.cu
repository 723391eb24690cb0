// Textures and surfaces. The expected values follow the programming guide's formulas.
#include <initializer_list>

#include "check.h"

enum Fetch { PLANE, VOLUME, LAYER, CUBE, INDEX };

__global__ void fetch(float* out, Fetch how, cudaTextureObject_t texture, float x, float y, float z) {
    *out = how == PLANE ? tex2D<float>(texture, x, y) : how == VOLUME ? tex3D<float>(texture, x, y, z)
         : how == LAYER ? tex2DLayered<float>(texture, x, y, z) : how == CUBE ? texCubemap<float>(texture, x, y, z)
         : tex1Dfetch<float2>(texture, x).y;
}

float fetched(const cudaResourceDesc& resource, const cudaTextureDesc& how, Fetch kind, float x, float y = 0, float z = 0) {
    static float* out;
    if (!out) OK(cudaMallocManaged(&out, 4));
    cudaTextureObject_t texture;
    OK(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    fetch<<<1, 1>>>(out, kind, texture, x, y, z);
    OK(cudaDeviceSynchronize()), OK(cudaDestroyTextureObject(texture));
    return *out;
}

// An array of 4 x 4 x depth, in which texel (x, y, z) is x + 10 y + 100 z.
cudaResourceDesc numbered(int depth, unsigned flags) {
    float texels[6][4][5];
    for (int n = 0; n < 120; n++) texels[n / 20][n / 5 % 4][n % 5] = n % 5 + 10 * (n / 5 % 4) + 100 * (n / 20);
    cudaResourceDesc resource = {cudaResourceTypeArray};
    const cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    OK(cudaMalloc3DArray(&resource.res.array.array, &format, make_cudaExtent(4, 4, depth), flags));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(texels, 20, 4, 4), copy.dstArray = resource.res.array.array;
    copy.extent = make_cudaExtent(4, 4, max(depth, 1)), copy.kind = cudaMemcpyHostToDevice;
    OK(cudaMemcpy3D(&copy));
    return resource;
}

cudaTextureDesc sampling(cudaTextureAddressMode mode, bool linear = false, bool normalised = false) {
    cudaTextureDesc how = {{mode, mode, mode}, linear ? cudaFilterModeLinear : cudaFilterModePoint};
    how.normalizedCoords = normalised, how.borderColor[0] = -8;
    return how;
}

void addressing() {
    const cudaResourceDesc plane = numbered(0, 0);
    CHECK(fetched(plane, sampling(cudaAddressModeClamp), PLANE, 9, 1.9f) == 13);
    CHECK(fetched(plane, sampling(cudaAddressModeWrap), PLANE, -1, 2) == 20);  // Only normalised ones wrap.
    CHECK(fetched(plane, sampling(cudaAddressModeWrap, false, true), PLANE, -0.1f, 1.3f) == 13);
    CHECK(fetched(plane, sampling(cudaAddressModeMirror, false, true), PLANE, -0.3f, 1.3f) == 21);
    CHECK(fetched(plane, sampling(cudaAddressModeBorder), PLANE, 4, 0) == -8);
    CHECK(fetched(plane, sampling(cudaAddressModeClamp, true), PLANE, 1.75f, 2) == 16.25f);
    CHECK(fetched(plane, sampling(cudaAddressModeClamp, true), PLANE, 0.6f, 0.5f) == 26 / 256.0f);
    CHECK(fetched(plane, sampling(cudaAddressModeBorder, true), PLANE, 4, 0.5f) == (3 - 8) / 2.0f);
    CHECK(fetched(plane, sampling(cudaAddressModeWrap, true, true), PLANE, 1, 0.125f) == 1.5f);
}

void shapes() {
    CHECK(fetched(numbered(3, 0), sampling(cudaAddressModeClamp, true), VOLUME, 1, 1, 2) == 155.5f);
    CHECK(fetched(numbered(3, cudaArrayLayered), sampling(cudaAddressModeClamp, true), LAYER, 1, 1, 7) == 205.5f);
    const cudaResourceDesc cube = numbered(6, cudaArrayCubemap);
    const float directions[][4] = {{1, .3f, .8f, 10},  {-1, .3f, .8f, 113}, {.3f, 1, .8f, 232},
                                   {.3f, -1, .8f, 302}, {.3f, .8f, 1, 402},  {.3f, .8f, -1, 501}};
    for (auto [x, y, z, texel] : directions) CHECK(fetched(cube, sampling(cudaAddressModeClamp), CUBE, x, y, z) == texel);
}

void formats() {
    const signed char bytes[] = {0, 127, 0, -128, 0, 64};
    cudaResourceDesc line = {cudaResourceTypeLinear};
    line.res.linear = {nullptr, cudaCreateChannelDesc<char2>(), sizeof bytes};
    OK(cudaMalloc(&line.res.linear.devPtr, sizeof bytes));
    OK(cudaMemcpy(line.res.linear.devPtr, bytes, sizeof bytes, cudaMemcpyHostToDevice));
    cudaTextureDesc how = sampling(cudaAddressModeClamp, true);
    cudaTextureObject_t texture;
    FAILS(cudaCreateTextureObject(&texture, &line, &how, nullptr), cudaErrorInvalidFilterSetting);
    how.readMode = cudaReadModeNormalizedFloat;
    const float expected[] = {1, -1, 64 / 127.0f, 0};
    for (int n = 0; n < 4; n++) CHECK(fetched(line, how, INDEX, n) == expected[n]);
    cudaArray_t array;
    const cudaChannelFormatDesc three = cudaCreateChannelDesc<float3>();
    FAILS(cudaMallocArray(&array, &three, 4), cudaErrorInvalidChannelDescriptor);
}

__global__ void shift(cudaSurfaceObject_t surface, cudaSurfaceBoundaryMode mode) {
    const float value = surf2Dread<float>(surface, 4 * threadIdx.x + 4, 2, mode);
    surf2Dwrite(value, surface, 4 * threadIdx.x, 0);
}

void surfaces() {
    const cudaResourceDesc plane = numbered(0, cudaArraySurfaceLoadStore);
    cudaSurfaceObject_t surface;
    float row[4];
    OK(cudaCreateSurfaceObject(&surface, &plane));
    for (auto mode : {cudaBoundaryModeZero, cudaBoundaryModeClamp}) {
        shift<<<1, 4>>>(surface, mode);
        OK(cudaMemcpy2DFromArray(row, 16, plane.res.array.array, 0, 0, 16, 1, cudaMemcpyDeviceToHost));
        CHECK(row[0] == 21 && row[2] == 23 && row[3] == (mode == cudaBoundaryModeZero ? 0 : 23));
    }
    FAILS(cudaMemcpy2DFromArray(row, 16, plane.res.array.array, 4, 0, 16, 1, cudaMemcpyDeviceToHost), cudaErrorInvalidValue);
    shift<<<1, 4>>>(surface, cudaBoundaryModeTrap);
    CHECK(cudaDeviceSynchronize() != cudaSuccess);
}

int main(int, char** argv) {
    CASE(addressing) CASE(shapes) CASE(formats) CASE(surfaces)
    return 2;
}
