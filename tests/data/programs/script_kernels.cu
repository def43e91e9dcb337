// The kernels of the scripted job. The fake driver plays each of them by its name.
#include <cassert>

using value = unsigned long long;

__device__ value nanoseconds() {
    value now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

extern "C" {
__global__ void quick_a(value) {}
__global__ void quick_b(value) {}
__global__ void store_at(value address) { *reinterpret_cast<int *>(address) = 1; }
__global__ void scatter_at(value address) { *reinterpret_cast<int *>(address) = 2; }
__global__ void require_zero(value number) { assert(number == 0); }
__global__ void trap_now(value) { __trap(); }
__global__ void spin_for(value milliseconds) {
    for (value start = nanoseconds(); nanoseconds() - start < milliseconds * 1000000;) {}
}
}
extern "C" __global__ void store_via(value address) { **reinterpret_cast<int **>(address) = 1; }
extern "C" __global__ void add_at(value address) { *reinterpret_cast<int *>(address) += 1; }
extern "C" __global__ void add_via(value address) { ++**reinterpret_cast<int **>(address); }
