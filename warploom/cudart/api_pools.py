"""The runtime API: the one pool of ``cudaMallocAsync``. It keeps no freed memory."""

from warploom.cudart.codes import number, require
from warploom.cudart.context import Context, handles

_POOL = 0x10  # Below the handles that a context gives out.


@handles("cudaDeviceGetDefaultMemPool", "cudaDeviceGetMemPool")
def _pool(cuda: Context, result: int, device: int) -> None:
    require(device == 0, "InvalidDevice")
    cuda.put(result, "Q", _POOL)


@handles("cudaMemPoolTrimTo")
def _require_pool(_: Context, pool: int) -> None:
    require(pool == _POOL, why=f"{pool:#x} is not a pool")


@handles("cudaMemPoolSetAttribute")
def _set_attribute(cuda: Context, pool: int, which: int, value: int) -> None:
    _require_pool(cuda, pool)
    require(which == number("cudaMemPoolAttrReleaseThreshold"))
    (cuda.pool_threshold,) = cuda.get(value, "Q")


@handles("cudaMemPoolGetAttribute")
def _get_attribute(cuda: Context, pool: int, which: int, result: int) -> None:
    _require_pool(cuda, pool)
    require(which == number("cudaMemPoolAttrReleaseThreshold"))
    cuda.put(result, "Q", cuda.pool_threshold)


@handles("cudaMemPoolSetAccess")
def _set_access(cuda: Context, pool: int, accesses: int, count: int) -> None:
    _require_pool(cuda, pool)
    require(not any(cuda.get(accesses, "iii" * count)[1::3]), "InvalidDevice")
