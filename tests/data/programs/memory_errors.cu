// Memory errors that do not crash, and correct code that looks like them. The arguments name the
// cases to run. Tests find lines by their comments. Each case prints a sum of its results.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cuda/atomic>
#include <cuda_pipeline.h>
#include <mma.h>
#include <nvtx3/nvToolsExtMem.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vector>

#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("%d: %s\n", __LINE__, cudaGetErrorName(e)); exit(3); } } while (0)

constexpr int N = 1000;
struct Pair { int *from, *to; int count; };
struct Node { Node *next; int value; };
__device__ int table[64];
__constant__ int weights[8] = {1, 2, 3, 4, 5, 6, 7, 8};
__managed__ int managed_total;

__global__ void fill(int *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = i; // fill
}
__global__ void read_at(const int *in, long at, int *out) { *out = in[at]; } // read_at
__global__ void write_at(int *out, long at) { out[at] = 7; } // write_at
__global__ void vector_at(const int *in, int at, int *out) {
    int4 v = *reinterpret_cast<const int4 *>(in + at); // vector_at
    *out = v.x + v.y + v.z + v.w;
}
__global__ void count_at(int *bins, int at) { atomicAdd(&bins[at], 1); } // count_at
__global__ void two_arrays(int at, int *out) {
    __shared__ int first[32], second[32];
    first[threadIdx.x] = second[threadIdx.x] = threadIdx.x;
    __syncthreads();
    if (!threadIdx.x) first[at] = 5; // two_arrays
    __syncthreads();
    out[threadIdx.x] = first[31 - threadIdx.x] + second[threadIdx.x];
}
__global__ void dynamic(int *out) {
    extern __shared__ int staged[];
    staged[threadIdx.x] = threadIdx.x; // dynamic
    __syncthreads();
    out[threadIdx.x] = staged[0] + staged[1];
}
__global__ void local(int count, int at, int *out) {
    int own[16];
    for (int i = 0; i < count; i++) own[i] = i * at;
    *out = own[at]; // local
}
__global__ void global_array(int at) { table[at] = 3; } // global_array
__global__ void constant_array(int at, int *out) { *out = weights[at]; } // constant_array
__device__ __noinline__ void put(int *row, int at, int value) { row[at] = value; } // put
__device__ __noinline__ int sum_down(const int *in, int at) { return at < 0 ? 0 : (in[at] ^ sum_down(in, at - 1)) * 3; }
__global__ void calling(int *out, int at, int shared_at) {
    __shared__ int kept[8];
    put(kept, shared_at, 1);
    put(out, at, kept[0]);
}
__global__ void recursing(const int *in, int at, int *out) { *out = sum_down(in, at); }
__global__ void in_struct(Pair pair) {
    int i = threadIdx.x;
    if (i <= pair.count) pair.to[i] = pair.from[0] + i; // in_struct
}
__global__ void loaded(int **rows, int at) { rows[threadIdx.x][at] = 9; } // loaded
__global__ void chosen(int *a, int *b, int which, int at) { (threadIdx.x == which ? a : b)[at] = 4; } // chosen
__global__ void async_copy(const int *in, int at, int *out) {
    __shared__ __align__(16) int staged[4];
    __pipeline_memcpy_async(staged, in + at, 16); // async_copy
    __pipeline_commit();
    __pipeline_wait_prior(0);
    *out = staged[0] + staged[3];
}
__global__ void striding(int *out, int count, int stride) {
    for (int i = 0; i < count; i++) out[i * stride] += i; // striding
}
__global__ void everyone(int *out, int at) { out[at] = 1; } // everyone

// All of these are correct.
__global__ void ping_pong(int *a, int *b, int count, int turns) {
    for (int turn = 0; turn < turns; turn++) {
        for (int i = threadIdx.x; i < count; i += blockDim.x) b[i] = a[count - 1 - i] + turn;
        __syncthreads();
        int *old = a; a = b; b = old;
    }
}
__global__ void backwards(const int *end, int count, int *out) { while (count--) *out += *--end; }
__global__ void biased(const int *one_based, int count, int *out) { for (int i = 1; i <= count; i++) *out += one_based[i]; }
__global__ void by_distance(char *a, char *b, size_t offset) { a[(b - a) + offset] = 1; }
__global__ void alternating(int *a, int *b, int which) { a[which * (b - a) + 3] = 6; }
__global__ void last_byte(unsigned char *bytes, int at) {
    __shared__ unsigned char own[5];
    own[at % 5] = 1;
    cuda::atomic_ref<unsigned char, cuda::thread_scope_block>(own[at % 5])++;
    cuda::atomic_ref<unsigned char, cuda::thread_scope_device>(bytes[at]) += own[at % 5];
}
__global__ void fused(float *c, const int *places, float a, float b) {
    float x = c[threadIdx.x + 100] * 1e38f + a, y = c[threadIdx.x + 200] + b;
    c[places[threadIdx.x] % 2 + 2 * threadIdx.x] -= x * y;
    c[300 + threadIdx.x] = x * x - c[places[threadIdx.x] % 2 + 400] - a * a;
}
__global__ void aligning(char *bytes, int at, int *out) { *out = *reinterpret_cast<int *>(reinterpret_cast<size_t>(bytes + at) & ~size_t(3)); }
__global__ void build_list(Node **head, int count) {
    for (*head = nullptr; count--;) { Node *node = (Node *)malloc(sizeof(Node)); *node = {*head, count}; *head = node; }
}
__global__ void walk_list(Node **head, int *out) { for (Node *node = *head; node; node = node->next) *out += node->value; }
__global__ void grid_wide(int *data) {
    auto grid = cooperative_groups::this_grid();
    if (grid.thread_rank() < N) data[grid.thread_rank()] = 2;
    grid.sync();
    if (!grid.thread_rank()) for (int i = 1; i < N; i++) data[0] += data[i];
}
__global__ void hungry(float *data, int turns) {
    float held[44];
#pragma unroll
    for (int i = 0; i < 44; i++) held[i] = data[(threadIdx.x + i * 7) % N] + i;
    while (turns--)
#pragma unroll
        for (int i = 0; i < 44; i++) held[i] = held[i] * 0.5f + held[(i + 5) % 44] * 0.25f;
    __syncthreads();
    float sum = 0;
#pragma unroll
    for (int i = 0; i < 44; i++) sum += held[i];
    if (threadIdx.x < N) data[threadIdx.x] = sum;
}
__global__ void textured(cudaTextureObject_t texture, int *out) { out[threadIdx.x] = tex1Dfetch<int>(texture, threadIdx.x); }
__global__ void add_managed(int *in) { atomicAdd(&managed_total, in[threadIdx.x]); }
__global__ void tiles(const half *in, float *out) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> a;
    fragment<matrix_b, 16, 16, 16, half, col_major> b;
    fragment<accumulator, 16, 16, 16, float> c;
    fill_fragment(c, 1);
    load_matrix_sync(a, in, 16);
    load_matrix_sync(b, in, 16);
    mma_sync(c, a, b, c);
    store_matrix_sync(out, c, 16, mem_row_major);
}

static int *buffer(int count = N) {
    int *made;
    CHECK(cudaMalloc(&made, count * sizeof(int))); // allocation
    CHECK(cudaMemset(made, 0, count * sizeof(int)));
    return made;
}

static void print_sum(const int *data, int count = N) {
    std::vector<unsigned> copy(count);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(copy.data(), data, count * sizeof(int), cudaMemcpyDefault));
    unsigned sum = 0;
    for (unsigned value : copy) sum = sum * 31 + value;
    printf("%u\n", sum);
}

static void run_graph(cudaGraph_t graph) {
    cudaGraphExec_t executable;
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaGraphLaunch(executable, 0));
    CHECK(cudaDeviceSynchronize());
}

template <typename Work> static void capture(Work work) {
    cudaStream_t stream;
    cudaGraph_t graph;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work(stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    run_graph(graph);
}

static int **rows_of(int *a, int *b) {
    int **rows = (int **)buffer(4), *host[] = {a, b};
    CHECK(cudaMemcpy(rows, host, sizeof host, cudaMemcpyHostToDevice));
    return rows;
}

// A node that is made, read back and changed by hand.
static void node_by_hand(int *out, long at) {
    cudaGraph_t graph;
    cudaGraphNode_t node;
    long first = 0;
    void *arguments[] = {&out, &first}, *changed[] = {&out, &at};
    cudaKernelNodeParams parameters = {(void *)write_at, 1, 1, 0, arguments, nullptr};
    CHECK(cudaGraphCreate(&graph, 0));
    CHECK(cudaGraphAddKernelNode(&node, graph, nullptr, 0, &parameters));
    CHECK(cudaGraphKernelNodeGetParams(node, &parameters));
    printf("same function: %d\n", parameters.func == (void *)write_at);
    parameters.kernelParams = changed;
    CHECK(cudaGraphKernelNodeSetParams(node, &parameters));
    run_graph(graph);
}

static void carve(int *part, int count, bool gives_back) {
    nvtxMemVirtualRangeDesc_t range = {count * sizeof(int), part};
    nvtxMemRegionRef_t reference = {part};
    nvtxMemRegionsRegisterBatch_t taken = {NVTX_EXT_COMPATID_MEM, sizeof taken, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, nullptr, 1, sizeof range, &range};
    nvtxMemRegionsUnregisterBatch_t given = {NVTX_EXT_COMPATID_MEM, sizeof given, NVTX_MEM_REGION_REF_TYPE_POINTER, 1, sizeof reference, &reference};
    nvtxMemRegionsRegister(nullptr, &taken);
    if (gives_back) nvtxMemRegionsUnregister(nullptr, &given);
}

static void allow(int *data, uint32_t flags) {
    nvtxMemPermissionsAssignRegionDesc_t region = {flags, NVTX_MEM_REGION_REF_TYPE_POINTER, {data}};
    nvtxMemPermissionsAssignBatch_t batch = {NVTX_EXT_COMPATID_MEM, sizeof batch, 0, nullptr, 1, sizeof region, &region};
    nvtxMemPermissionsAssign(nullptr, &batch);
}

// `over` is 1 for the bug, and 0 for the same work within bounds.
static bool run_kernel_case(const char *name, int over, int *a, int *b) {
#define CASE(wanted) else if (!strcmp(name, wanted))
    int *p;
    cudaStream_t stream;
    if (false) {}
    CASE("write") fill<<<4, 256>>>(a, N + over);
    CASE("read") read_at<<<1, 1>>>(b, N - 1 + over, a);
    CASE("before") read_at<<<1, 1>>>(b, -over, a);
    CASE("neighbour") write_at<<<1, 1>>>(a, over ? b - a : 0);
    CASE("vector") vector_at<<<1, 1>>>(buffer(N + 2), N - 4 + 4 * over, a);
    CASE("misaligned") vector_at<<<1, 1>>>(b, over, a);
    CASE("atomic") count_at<<<1, 1>>>(a, N - 1 + over);
    CASE("shared") two_arrays<<<1, 32>>>(31 + over, a);
    CASE("dynamic") dynamic<<<1, 32 + over, 32 * sizeof(int)>>>(a);
    CASE("local") local<<<1, 1>>>(16, 15 + over, a);
    CASE("variable") global_array<<<1, 1>>>(63 + over);
    CASE("constant") constant_array<<<1, 1>>>(7 + over, a);
    CASE("function") calling<<<1, 1>>>(a, N - 1 + over, 0);
    CASE("function-shared") calling<<<1, 1>>>(a, 0, 8 * over);
    CASE("struct") in_struct<<<1, 1024>>>(Pair{b, a, N - 1 + over});
    CASE("loaded") loaded<<<1, 2>>>(rows_of(buffer(2 * N), a), N - 1 + over);
    CASE("chosen") chosen<<<1, 2>>>(a, buffer(2 * N), 1, N - 1 + over);
    CASE("async-copy") async_copy<<<1, 1>>>(b, N - 4 + 4 * over, a);
    CASE("loop") striding<<<1, 1>>>(a, 100 + over, 10);
    CASE("repeats") everyone<<<4000, 250>>>(a, N - 1 + over);
    CASE("freed") { CHECK(over ? cudaFree(b) : cudaSuccess); read_at<<<1, 1>>>(b, 5, a); } // free
    CASE("freed-loaded") { int **rows = rows_of(a, b); CHECK(over ? cudaFree(b) : cudaSuccess); loaded<<<1, 2>>>(rows, 5); }
    CASE("managed") { CHECK(cudaMallocManaged(&p, 4096)); write_at<<<1, 1>>>(p, 1023 + over); }
    CASE("pinned") { CHECK(cudaHostAlloc(&p, 4000, cudaHostAllocMapped)); write_at<<<1, 1>>>(p, N - 1 + over); }
    CASE("registered") { p = (int *)aligned_alloc(4096, 8192); CHECK(cudaHostRegister(p, 4000, cudaHostRegisterMapped)); write_at<<<1, 1>>>(p, N - 1 + over); }
    CASE("pitched") { size_t pitch; CHECK(cudaMallocPitch(&p, &pitch, 100, 4)); write_at<<<1, 1>>>(p, pitch - 1 + over); }
    CASE("symbol") { CHECK(cudaGetSymbolAddress((void **)&p, table)); write_at<<<1, 1>>>(p, 63 + over); }
    CASE("ordered") { CHECK(cudaStreamCreate(&stream)); CHECK(cudaMallocAsync(&p, 4096, stream)); write_at<<<1, 1, 0, stream>>>(p, 1023 + over); CHECK(cudaFreeAsync(p, stream)); }
    CASE("ordered-freed") { CHECK(cudaMallocAsync(&p, 4096, 0)); if (over) CHECK(cudaFreeAsync(p, 0)); write_at<<<1, 1>>>(p, 5); }
    CASE("graph") capture([=](cudaStream_t in) { write_at<<<1, 1, 0, in>>>(a, N - 1 + over); });
    CASE("graph-loaded") { int **rows = rows_of(a, b); capture([=](cudaStream_t in) { loaded<<<1, 2, 0, in>>>(rows, N - 1 + over); }); }
    CASE("graph-memory") capture([&](cudaStream_t in) { CHECK(cudaMallocAsync(&p, 4000, in)); write_at<<<1, 1, 0, in>>>(p, N - 1 + over); CHECK(cudaFreeAsync(p, in)); });
    CASE("graph-node") node_by_hand(a, N - 1 + over);
    CASE("pool") { carve(a + 100, 10, false); write_at<<<1, 1>>>(a + 100, 9 + over); }
    CASE("pool-freed") { carve(a + 100, 10, over); write_at<<<1, 1>>>(a + 100, 2); }
    CASE("forbidden") { allow(a, over ? NVTX_MEM_PERMISSIONS_REGION_FLAGS_READ : NVTX_MEM_PERMISSIONS_REGION_FLAGS_WRITE); write_at<<<1, 1>>>(a, 2); }
    CASE("far") write_at<<<1, 1>>>(a, N - 1 + over * 300);
    else return false;
    return true;
}

static bool run_host_case(const char *name, int over, int *a, int *b) {
    static int host[2 * N];
    if (false) {}
    CASE("copy") cudaMemcpy(host, b, (N + over) * sizeof(int), cudaMemcpyDeviceToHost); // copy
    CASE("copy-rows") cudaMemcpy2D(b, 400, host, 400, 400, 10 + over, cudaMemcpyHostToDevice); // rows
    CASE("memset") cudaMemset(b + 1, 0, (N - 1 + over) * sizeof(int)); // memset
    CASE("copy-freed") { if (over) cudaFree(b); cudaMemcpy(a, b, 4, cudaMemcpyDeviceToDevice); } // stale
    CASE("double-free") { cudaFree(b); if (over) cudaFree(b); } // twice
    CASE("inner-free") cudaFree(b + over); // inner
    else return false;
    cudaGetLastError();
    return true;
}

static void run_correct(int *a, int *b) {
    fill<<<4, 256>>>(a, N);
    ping_pong<<<1, 64>>>(a, b, N, 5);
    backwards<<<1, 1>>>(b + N, N, a);
    biased<<<1, 1>>>(b - 1, N, a);
    by_distance<<<1, 1>>>((char *)a, (char *)b, 8);
    aligning<<<1, 1>>>((char *)b, 3999, a + 1);
    alternating<<<1, 1>>>(a, b, 1);
    unsigned char *odd;
    CHECK(cudaMalloc(&odd, 1005)); CHECK(cudaMemset(odd, 0, 1005));
    last_byte<<<1, 1>>>(odd, 1004);
    fused<<<1, 32>>>((float *)a, b, 1.1f, 3.3f);
    recursing<<<1, 1>>>(b, 9, a + 70);
    build_list<<<1, 1>>>((Node **)b, 20);
    walk_list<<<1, 1>>>((Node **)b, a + 2);
    print_sum(a);
    int blocks, units;
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, grid_wide, 256, 0));
    CHECK(cudaDeviceGetAttribute(&units, cudaDevAttrMultiProcessorCount, 0));
    void *arguments[] = {&a};
    CHECK(cudaLaunchCooperativeKernel((void *)grid_wide, blocks * units, 256, arguments));
    cudaFuncAttributes attributes;
    CHECK(cudaFuncGetAttributes(&attributes, hungry));
    printf("%d threads fit\n", attributes.maxThreadsPerBlock);
    hungry<<<1, attributes.maxThreadsPerBlock>>>((float *)a, 9);
    print_sum(a);
    CHECK(cudaFuncSetAttribute(dynamic, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    dynamic<<<1, 64, 60000>>>(b);
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    resource.res.linear = {b, cudaCreateChannelDesc<int>(), N * sizeof(int)};
    cudaTextureDesc plain = {};
    cudaTextureObject_t texture;
    CHECK(cudaCreateTextureObject(&texture, &resource, &plain, nullptr));
    textured<<<1, 64>>>(texture, a);
    add_managed<<<1, 64>>>(a);
    CHECK(cudaMemcpyToSymbol(weights, a, sizeof weights, 0, cudaMemcpyDeviceToDevice));
    constant_array<<<1, 1>>>(3, a + 70);
    CHECK(cudaDeviceSynchronize());
    cudaPointerAttributes pointer;
    CHECK(cudaPointerGetAttributes(&pointer, a + 5));
    printf("%d %d %d %d\n", managed_total, pointer.type, pointer.device, int((size_t)a % 512));
}

static void many_small(int *a) {
    std::vector<int *> all(20000);
    for (int *&one : all) CHECK(cudaMalloc(&one, 100));
    fill<<<1, 32>>>(all.back(), 25);
    CHECK(cudaMemcpy(a, all.back(), 100, cudaMemcpyDeviceToDevice));
    for (int *one : all) CHECK(cudaFree(one));
}

static void share(const char *program, int *a) {
    cudaIpcMemHandle_t handle;
    int ends[2];
    CHECK(cudaIpcGetMemHandle(&handle, a));
    CHECK(cudaDeviceSynchronize());
    if (pipe(ends) || write(ends[1], &handle, sizeof handle) < 0) exit(4);
    if (!fork()) {
        dup2(ends[0], 0);
        execl(program, program, "receive", nullptr);
    }
    wait(nullptr);
}

static void receive() {
    cudaIpcMemHandle_t handle;
    int *theirs;
    if (read(0, &handle, sizeof handle) < 0) exit(4);
    CHECK(cudaIpcOpenMemHandle((void **)&theirs, handle, cudaIpcMemLazyEnablePeerAccess));
    fill<<<4, 256>>>(theirs, N);
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaIpcCloseMemHandle(theirs));
}

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        int over = argv[i][0] == '+', *a = buffer(), *b = buffer();
        const char *name = argv[i] + over;
        if (run_kernel_case(name, over, a, b) || run_host_case(name, over, a, b)) {}
        CASE("correct") run_correct(a, b);
        CASE("tiles") tiles<<<1, 32>>>((half *)b, (float *)a);
        CASE("many") many_small(a);
        CASE("share") share(argv[0], a);
        CASE("receive") receive();
        CASE("reset") { fill<<<4, 256>>>(a, N + over); CHECK(cudaDeviceReset()); a = buffer(); }
        else return 2;
        CHECK(cudaDeviceSynchronize());
        print_sum(a);
        fflush(stdout);
    }
}
