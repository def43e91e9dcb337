// Each argument names a case. With a + before it, the case has its bug. Tests find lines by their
// comments. A spinning thread always waits for one that is running.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_pipeline.h>

#include <cstdio>
#include <cstring>

namespace cg = cooperative_groups;

constexpr int COUNT = 1 << 16;
constexpr unsigned ALL = 0xffffffff;
#define KERNEL(name) __global__ void name(int *data, int *out, bool bug)
#define T threadIdx.x

KERNEL(reverse) {
    __shared__ int tile[256];
    tile[T] = data[T];  // reverse store
    if (!bug) __syncthreads();
    out[T] = tile[255 - T];  // reverse load
}

KERNEL(scan) {
    __shared__ int sums[32];
    sums[T] = data[T];
    __syncwarp();
    for (int step = 1; step < 32; step *= 2) {
        int sum = sums[T] + (T >= step ? sums[T - step] : 0);  // scan load
        if (!bug) __syncwarp();
        sums[T] = sum;  // scan store
        __syncwarp();
    }
    out[T] = sums[T];
}

KERNEL(tiles) {
    extern __shared__ int dynamic[];
    int sum = 0;
    for (int turn = 0; turn < 600; turn++) {
        dynamic[T] = data[turn + T];  // tiles store
        __syncthreads();
        for (int i = 0; i < 16; i++) sum += dynamic[(T + 37 * i) % blockDim.x];  // tiles load
        if (!bug) __syncthreads();
    }
    out[blockIdx.x * blockDim.x + T] = sum;
}

KERNEL(bytes) {
    __shared__ unsigned char flags[128];
    flags[T] = data[T];  // bytes store
    ((char *)out)[T] = flags[T];
    if (!bug) __syncthreads();
    out[64 + T] = flags[T ^ 64];  // bytes load
}

KERNEL(in_place) {
    int i = blockIdx.x * blockDim.x + T;
    (bug ? data : out)[i + 1] = data[i] + 1;  // in_place
}

KERNEL(counter) {
    if (bug) *out += 1;  // counter
    else atomicAdd(out, 1);
}

KERNEL(scope) {
    if (bug) atomicAdd_block(out, 1);  // scope
    else atomicAdd(out, 1);
}

KERNEL(winner) { *out = bug ? blockIdx.x : 7; }  // winner

KERNEL(ticket) {
    __shared__ bool is_last;
    data[blockIdx.x * blockDim.x + T] = T;  // ticket store
    __syncthreads();
    if (!T) {
        if (!bug) __threadfence();
        is_last = atomicAdd(out, 1) == gridDim.x - 1;
    }
    __syncthreads();
    if (!is_last) return;
    for (int block = 0; block < gridDim.x; block++) out[1 + T] += data[block * blockDim.x + T];  // ticket load
    if (!T) *out = 0;
}

KERNEL(flag) {
    volatile int *ready = out;
    if (!blockIdx.x) {
        *data = 5;  // flag store
        if (bug) __threadfence_block();
        else __threadfence();
        *ready = 1;
    } else {
        while (!*ready) {}
        __threadfence();
        out[1] = *data;  // flag load
    }
}

KERNEL(released) {
    cuda::atomic_ref<int, cuda::thread_scope_device> ready(*out);
    if (!blockIdx.x) {
        *data = 5;  // released store
        if (bug) ready.store(1, cuda::memory_order_relaxed);
        else ready.store(1, cuda::memory_order_release);
    } else {
        while (!ready.load(cuda::memory_order_acquire)) {}
        out[1] = *data;  // released load
    }
}

KERNEL(lock) {
    while (atomicCAS(out, 0, 1)) {}
    if (!bug) __threadfence();
    *(volatile int *)data += 1;  // lock
    __threadfence();
    atomicExch(out, 0);
}

KERNEL(largest) {
    int old = *out, assumed;
    do {
        assumed = old;
        old = atomicCAS(out, assumed, max(assumed, data[blockIdx.x]));
    } while (old != assumed);
}

KERNEL(halves) {
    __shared__ int lanes[32];
    lanes[T] = data[T];  // halves store
    __syncwarp(T < 16 ? 0x0000ffff : 0xffff0000);
    out[T] = lanes[T ^ (bug ? 16 : 8)];  // halves load
}

KERNEL(early_ticket) {
    __shared__ bool is_last;
    data[blockIdx.x * blockDim.x + T] = T;  // early_ticket store
    __threadfence();
    if (!bug) __syncthreads();
    if (!T) is_last = atomicAdd(out, 1) == gridDim.x - 1;
    __syncthreads();
    for (int i = 0; is_last && i < gridDim.x; i++) out[1 + T] += data[i * blockDim.x + T];  // early_ticket load
}

KERNEL(slots) {
    unsigned kept = __ballot_sync(ALL, T % 3);
    if (T % 3) atomicMax(&out[(__shfl_sync(kept, T, bug ? 0 : 1) + T) & 63], 1);  // slots
}

KERNEL(wide_tiles) {
    auto tile = cg::tiled_partition<64>(cg::this_thread_block());
    out[T] = cg::reduce(tile, data[T], cg::plus<int>());
}

KERNEL(tally) {
    __shared__ int sum;
    if (!T) sum = 0;
    __syncthreads();
    atomicAdd(&sum, data[T]);  // tally store
    if (!bug) __syncthreads();
    if (!T) *out = sum;  // tally load
}

// The compiler moves these reads out of their branches.
KERNEL(hoisted) {
    __shared__ int parts[4], total;
    int warps = blockDim.x / 32;
    if (T % 32 == 0) parts[T / 32] = data[T];
    __syncthreads();
    int sum = parts[0], most = parts[0];
    if (warps > 1) sum += parts[1];
    if (warps > 2) sum += parts[2];
    if (warps > 3 && parts[3] > most) most = parts[3];
    if (!T) total = sum;
    out[T + 1] = most;
    if (!T && total > warps) *out = 1;
}

// The first thread to claim an entry fills it, and takes no lock by that.
KERNEL(claim) {
    if (atomicCAS(&out[T % 64], 0, 1) == 0) data[T % 64] = T % 64;
    __syncthreads();
    if (atomicCAS(&out[64 + T % 64], 0, 1) == 0) out[128 + T % 64] = data[63 - T % 64];
}

// Every block must be running at once. It gives up after three seconds.
KERNEL(all_resident) {
    __shared__ int seen;
    int i = blockIdx.x * blockDim.x + T;
    if (i < COUNT) data[i] = i;
    __threadfence();
    __syncthreads();
    if (!T) atomicAdd(out, 1);
    for (long long start = clock64();;) {
        __syncthreads();
        if (!T) seen = clock64() - start > 6000000000 ? -1 : atomicAdd(out, 0);
        __syncthreads();
        if (seen < 0 || seen == gridDim.x) break;
    }
    if (i && i < COUNT) out[i] = data[COUNT - i] + seen;
}

__global__ void stride_fill(int *to, int count) {
    for (int i = blockIdx.x * blockDim.x + T; i < count / 61; i += gridDim.x * blockDim.x) to[i * 7919LL % count] = i;
}

KERNEL(grid) {
    int i = blockIdx.x * blockDim.x + T, count = gridDim.x * blockDim.x;
    for (int turn = 0; turn < 4; turn++) {
        data[i] = i + turn;  // grid store
        cg::this_grid().sync();
        out[i] += data[count - 1 - i];  // grid load
        if (!bug) cg::this_grid().sync();
    }
}

KERNEL(copies) {
    __shared__ int stages[2][128];
    int sum = 0;
    __pipeline_memcpy_async(&stages[0][T], &data[T], 4);  // copies first
    __pipeline_commit();
    for (int turn = 1; turn < 300; turn++) {
        __pipeline_memcpy_async(&stages[turn % 2][T], &data[turn + T], 4);  // copies next
        __pipeline_commit();
        if (bug) __pipeline_wait_prior(2);
        else __pipeline_wait_prior(1);
        __syncthreads();
        sum += stages[(turn - 1) % 2][127 - T];  // copies load
        __syncthreads();
    }
    __pipeline_wait_prior(0);
    out[T] = sum;
}

KERNEL(mbarrier) {
    __shared__ int tile[128];
#pragma nv_diag_suppress static_var_with_dynamic_init
    __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
    if (!T) init(&barrier, blockDim.x);
    __syncthreads();
    if (!bug) tile[T] = data[T];
    auto token = barrier.arrive();
    if (bug) tile[T] = data[T] + 1;  // mbarrier store
    barrier.wait(std::move(token));
    out[T] = tile[127 - T];  // mbarrier load
}

KERNEL(named) {
    __shared__ int tile[64];
    if (T < 64) {
        if (!bug) tile[T] = data[T];
        asm volatile("bar.arrive 1, 128;" ::: "memory");
        if (bug) tile[T] = data[T] + 1;  // named store
    } else {
        asm volatile("bar.sync 1, 128;" ::: "memory");
        out[T] = tile[T - 64];  // named load
    }
}

__device__ __noinline__ int swap_with(int *tile, int value, int other, bool bug) {
    tile[T] = value;  // function store
    if (!bug) __syncthreads();
    return tile[other];  // function load
}

KERNEL(function) {
    __shared__ int tile[128];
    int value = swap_with(tile, data[T], 127 - T, bug);
    __syncthreads();
    out[T] = swap_with(tile, value, T ^ 32, bug);
}

KERNEL(skipped) {
    int value = data[T];
    if (T < (bug ? 50 : 128)) {
        out[T + 128] = value;
        __syncthreads();  // skipped
        value += data[T + 1];
    }
    out[T] = value;
}

KERNEL(turns) {
    int sum = 0;
#pragma unroll 1
    for (int i = T; i < (bug ? 300 : 384); i += blockDim.x) {
        sum += data[i];
        __syncthreads();  // turns
    }
    out[T] = sum;
}

KERNEL(two_barriers) {
    if (T < (bug ? 48 : 128)) {
        out[T] = 1;
        asm volatile("bar.sync 0; // one" ::: "memory");  // one barrier
        out[T + 128] = data[T];
    } else {
        atomicAdd(out + T, 2);
        asm volatile("bar.sync 0; // other" ::: "memory");  // other barrier
    }
}

KERNEL(early) {
    __shared__ int tile[128];
    if (T >= 45) return;
    tile[T] = data[T];
    __syncthreads();
    out[T] = tile[44 - T] + __any_sync(ALL, T == 3);
}

KERNEL(outside) { out[T] = __shfl_xor_sync(bug ? 0xffff : ALL, data[T], 1); }  // outside

KERNEL(absent) {
    int value = data[T];
    if (T < 16) value += __shfl_xor_sync(bug ? ALL : 0xffff, value, 1);  // absent
    out[T] = value;
}

KERNEL(deadlock) {
    if (T < 16) {
        out[T] = data[T];
        __syncwarp(bug ? ALL : 0xffff);  // deadlock
    }
    __syncthreads();
    out[32 + T] = out[T % 16];
}

KERNEL(partial_sum) {
    unsigned mask = __ballot_sync(ALL, T < 20);
    if (T >= 20) return;
    int sum = data[T];
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync(mask, sum, step);  // partial_sum
        sum += bug || T + step < 20 ? other : 0;
    }
    if (!T) *out = sum;
}

KERNEL(both_sides) {
    int value = data[T];
    if (T % 3) {
        out[T] = value;
        value = __shfl_xor_sync(ALL, value, 1);
        out[T + 64] = value;
    } else {
        atomicAdd(out + T, __shfl_xor_sync(ALL, value * 2, 1));
    }
}

KERNEL(groups) {
    __shared__ int tile[100];
    auto four = cg::tiled_partition<4>(cg::this_thread_block());
    for (int turn = 0; turn <= four.meta_group_rank() % 5; turn++) {
        tile[T] = data[T] + turn;
        four.sync();
        out[T] += cg::reduce(four, tile[T ^ 1], cg::plus<int>());
        four.sync();
    }
    __syncthreads();
    if (data[T] % 3) atomicAdd(out + 128, cg::reduce(cg::coalesced_threads(), 0, cg::plus<int>()));
    out[256 + T] = tile[99 - T];
}

KERNEL(halo) {
    __shared__ int tile[129];
    tile[T] = data[T];
    if (!T && !bug) tile[128] = 0;
    __syncthreads();
    out[T] = tile[T] + tile[T + 1];  // halo
}

KERNEL(full_shared) {
    extern __shared__ int dynamic[];
    dynamic[12287 - T] = data[T];  // full_shared store
    if (!bug) __syncthreads();
    out[T] = dynamic[12287 - (T ^ 32)];  // full_shared load
}

struct Padded {
    double value;
    char tag;
};

__global__ void pad(Padded *items) { items[T].value = T, items[T].tag = 1; }
__global__ void fill(int *to, int count) {
    int i = blockIdx.x * blockDim.x + T;
    if (i < count) to[i] = i;
}
__global__ void fill_loaded(int **to, int count) { if (T < count) (*to)[T] = T; }
__global__ void add(const int *from, int *out) { out[blockIdx.x * blockDim.x + T] += from[blockIdx.x * blockDim.x + T]; }  // add
__global__ void add_whole(const int4 *from, int *out) { int4 v = from[T]; out[T] = v.x + v.y + v.z + v.w; }  // add_whole
__global__ void move(const int4 *from, int4 *to) { to[T] = from[T]; }
__global__ void count_up(int *total) { atomicAdd(total, 1); }  // count_up

int *data, *out;

int *fresh(int count) {
    int *buffer;
    cudaMalloc(&buffer, count * sizeof(int));  // fresh
    return buffer;
}

template <class Work> void in_graph(int times, Work work) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t launchable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    work(stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&launchable, graph);
    while (times--) cudaGraphLaunch(launchable, stream);
}

// Each launch reads what other blocks wrote in the one before.
KERNEL(rotate) { data[(blockIdx.x + out[0]) % gridDim.x * 32 + T] += 1; }
__global__ void advance(int *out) { ++*out; }

bool run(const char *name, bool bug) {
#define CASE(label) if (!strcmp(name, #label))
#define LAUNCH(kernel, ...) CASE(kernel) return kernel<<<__VA_ARGS__>>>(data, out, bug), true;
    LAUNCH(reverse, 1, 256) LAUNCH(scan, 1, 32) LAUNCH(tiles, 40, 128, 512) LAUNCH(bytes, 1, 128)
    LAUNCH(in_place, 200, 256) LAUNCH(counter, 50, 1) LAUNCH(scope, 50, 32) LAUNCH(winner, 9, 1)
    LAUNCH(ticket, 60, 64) LAUNCH(flag, 2, 1) LAUNCH(released, 2, 1) LAUNCH(lock, 20, 2)
    LAUNCH(largest, 300, 1) LAUNCH(copies, 1, 128) LAUNCH(mbarrier, 1, 128) LAUNCH(named, 1, 128)
    LAUNCH(function, 1, 128) LAUNCH(skipped, 1, 128) LAUNCH(turns, 1, 128) LAUNCH(two_barriers, 1, 128)
    LAUNCH(early, 1, 128) LAUNCH(outside, 1, 32) LAUNCH(absent, 1, 32) LAUNCH(deadlock, 1, 32)
    LAUNCH(partial_sum, 1, 32) LAUNCH(both_sides, 1, 32) LAUNCH(groups, 1, 100) LAUNCH(halo, 1, 128)
    LAUNCH(full_shared, 1, 64, 48 << 10) LAUNCH(tally, 1, 256) LAUNCH(hoisted, 1, 64) LAUNCH(claim, 1, 128)
    LAUNCH(halves, 1, 32) LAUNCH(early_ticket, 20, 128) LAUNCH(slots, 1, 32) LAUNCH(wide_tiles, 2, 256)
    int processors, threads, shared;
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0);
    cudaDeviceGetAttribute(&threads, cudaDevAttrMaxThreadsPerMultiProcessor, 0);
    LAUNCH(all_resident, processors * (threads / 512), 512)
    CASE(no_shared_to_spare) {
        int each = threads / 256, reserved;
        cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerMultiprocessor, 0);
        cudaDeviceGetAttribute(&reserved, cudaDevAttrReservedSharedMemoryPerBlock, 0);
        shared = shared / each / 128 * 128 - reserved - 16;
        return all_resident<<<processors * each, 256, shared>>>(data, out, bug), true;
    }
    CASE(managed) {
        int *managed;
        cudaMallocManaged(&managed, 4096);
        return add<<<4, 256>>>(managed, out), true;
    }
    CASE(streams) {
        cudaStream_t streams[4];
        int *own[4];
        for (int i = 0; i < 4; i++) cudaStreamCreate(&streams[i]), own[i] = fresh(1 << 24);
        for (int i = 0; i < 40; i++) stride_fill<<<16, 256, 0, streams[i % 4]>>>(own[i % 4], 1 << 24);
        return true;
    }
    void *arguments[] = {&data, &out, &bug};
    CASE(grid) return cudaLaunchCooperativeKernel((void *)grid, 60, 64, arguments), true;
    CASE(graph) return in_graph(700, [&](cudaStream_t stream) {
        rotate<<<8, 32, 0, stream>>>(data, out, bug);
        advance<<<1, 1, 0, stream>>>(out);
        if (bug) in_place<<<4, 32, 0, stream>>>(data, out, bug);
    }), true;
    CASE(many_launches) {
        for (int i = 0; i < 3000; i++) rotate<<<8, 32>>>(data, out, bug), advance<<<1, 1>>>(out);
        return in_place<<<4, 32>>>(data, out, bug), true;
    }
    int *buffer = fresh(1024);
    CASE(short_memset) return cudaMemset(buffer, 0, bug ? 1024 : 4096), add<<<4, 256>>>(buffer, out), true;
    CASE(short_fill) return fill<<<4, 256>>>(buffer, 1024 - bug), add<<<4, 256>>>(buffer, out), true;
    CASE(vector) return fill<<<4, 256>>>(buffer, 1024 - bug), add_whole<<<1, 256>>>((int4 *)buffer, out), true;
    CASE(never_cleared) return cudaMemset(buffer + bug, 0, 4), count_up<<<1, 32>>>(buffer), true;
    CASE(padding) return pad<<<1, 64>>>((Padded *)buffer), move<<<1, 64>>>((int4 *)buffer, (int4 *)fresh(256)), true;
    CASE(two_copies) {
        cudaMemcpy(buffer + 512, data, 2048, cudaMemcpyDeviceToDevice);
        cudaMemcpy(buffer, data, bug ? 2044 : 2048, cudaMemcpyDeviceToDevice);
        return add<<<4, 256>>>(buffer, out), true;
    }
    CASE(loaded) {
        int **holder = (int **)fresh(2);
        cudaMemcpy(holder, &buffer, sizeof buffer, cudaMemcpyHostToDevice);
        return fill_loaded<<<1, 256>>>(holder, 256 - bug), add<<<1, 256>>>(buffer, out), true;
    }
    CASE(reused) {
        for (int i = 0; i < 80; i++) {
            fill<<<4, 256>>>(buffer, i == 79 && bug ? 0 : 1024), add<<<4, 256>>>(buffer, out);
            cudaFree(buffer);
            buffer = fresh(1024);
        }
        return true;
    }
    CASE(late_use) {
        fill<<<4, 256>>>(buffer, 1024 - bug);
        for (int i = 0; i < 200; i++) add<<<3, 256>>>(buffer, out);
        return add<<<4, 256>>>(buffer, out), true;
    }
    CASE(graph_memset) return in_graph(2, [&](cudaStream_t stream) {
        cudaMemsetAsync(buffer, 0, bug ? 1024 : 4096, stream);
        add<<<4, 256, 0, stream>>>(buffer, out);
    }), true;
    CASE(nearly_all_memory) {
        size_t free, total;
        fill<<<COUNT, 256>>>(fresh(COUNT * 256), COUNT * 256);
        cudaMemGetInfo(&free, &total);
        return cudaMalloc(&buffer, free - (600 << 20)) == cudaSuccess && cudaFree(buffer) == cudaSuccess;
    }
    return false;
}

int main(int count, char **words) {
    static int values[COUNT];
    data = fresh(COUNT);
    out = fresh(COUNT);
    for (int i = 1; i < count; i++) {
        for (int k = 0; k < COUNT; k++) values[k] = k * 7 % 101;
        cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
        cudaMemset(out, 0, sizeof values);
        bool bug = *words[i] == '+';
        if (!run(words[i] + bug, bug)) return 2;
        cudaDeviceSynchronize();
        cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
        unsigned hash = 0;
        for (int value : values) hash = hash * 31 + value;
        printf("%s %s %u\n", words[i], cudaGetErrorName(cudaGetLastError()), hash);
    }
}
