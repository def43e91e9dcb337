// One way to fail for each argument, through the CUDA runtime. Tests find lines by their comments.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

__global__ void idle() {}
__global__ void __launch_bounds__(128) bounded() {}

__device__ __forceinline__ int element(const int *data, int i) {
    return data[i * 1000000L]; // innermost
}
__device__ __forceinline__ int next_element(const int *data, int i) {
    return 3 * element(data, i + 1); // middle
}
__device__ __noinline__ int weigh(const int *data, int i) {
    return next_element(data, i) + 7; // outer
}
__global__ void nested(int *data, int i) {
    data[threadIdx.x] = weigh(data, threadIdx.x == 37 ? i : -1) + 1; // call
}

__global__ void check(int wrong) {
    assert(threadIdx.x != wrong); // assertion
}
__global__ void give_up(int thread) {
    if (threadIdx.x == thread) __trap(); // trap
}
__global__ void count(int *counter) {
    atomicAdd(counter, 1); // atomic
}
template <typename T> __global__ void store(T *place) {
    *place = 1; // store
}
__global__ void raise_flag(volatile int *flag) {
    *flag = 1;
}
__global__ void stuck(volatile int *flag) {
    long long start = clock64();
    if (threadIdx.x < 96) while (!*flag && clock64() - start < 12000000000LL) {} // spin
    __syncthreads(); // barrier
    flag[1 + threadIdx.x] = 1;
}

static int *wild(int *data) { return data + (1L << 33); }

__attribute__((noinline)) static void launch_wild_store(int *data, cudaStream_t stream) {
    idle<<<1, 1, 0, stream>>>();
    store<<<1, 1, 0, stream>>>(wild(data));
    idle<<<1, 1, 0, stream>>>();
    cudaPeekAtLastError();
}

static void in_graph(int *data, int *target) {
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    // Another thread's first launch must not spoil the capture.
    std::thread([=] {
        cudaStream_t own;
        cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
        count<<<1, 1, 0, own>>>(data);
    }).join();
    store<<<1, 1, 0, stream>>>(target);
    if (cudaStreamEndCapture(stream, &graph) != cudaSuccess) std::exit(4);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphLaunch(executable, stream);
}

extern "C" int run_case(const char *name) {
    auto is = [=](const char *other) { return std::strcmp(name, other) == 0; };
    if (is("device")) return cudaSetDevice(9) != cudaSuccess;
    int *data, *flag;
    cudaError_t error = cudaMalloc(&data, 4096);
    if (error != cudaSuccess) return std::puts(cudaGetErrorString(error)), 1;
    cudaMemset(data, 0, 4096);
    cudaStream_t stream;
    cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);

    if (is("none")) idle<<<1, 1>>>();
    if (is("nested")) nested<<<2, 64>>>(data, 5000);
    if (is("assert")) check<<<1, 64>>>(35);
    if (is("trap")) give_up<<<1, 64>>>(35);
    if (is("atomic")) count<<<1, 1>>>(wild(data));
    if (is("stuck")) stuck<<<1, 128>>>(data);
    if (is("store")) launch_wild_store(data, 0);
    if (is("stream")) launch_wild_store(data, stream);
    if (is("thread")) std::thread(launch_wild_store, data, cudaStreamPerThread).join();
    if (is("graph")) in_graph(data, wild(data));
    if (is("healthy-graph")) in_graph(data, data);
    if (is("block")) idle<<<1, 2048>>>();
    if (is("grid")) idle<<<dim3(1, 70000), 1>>>();
    if (is("shared")) idle<<<1, 1, 100000>>>();
    if (is("bounds")) bounded<<<1, 256>>>();
    if (is("memory")) return cudaMalloc(&flag, 1L << 40) != cudaSuccess;
    if (is("noticed")) {
        idle<<<1, 2048>>>();
        if (cudaGetLastError() != cudaSuccess) count<<<1, 1>>>(data);
    }
    if (is("freed")) {
        cudaMalloc(&flag, 64 << 20);
        store<<<1, 1>>>(flag);
        cudaFree(flag);
        store<<<1, 1>>>(flag + 5000);
    }
    if (is("reset")) {
        idle<<<1, 1>>>();
        cudaDeviceReset();
        cudaMalloc(&data, 4096);
        launch_wild_store(data, 0);
    }
    if (is("unasked")) return store<<<1, 1>>>(wild(data)), 0;
    if (is("late") || is("after")) {
        // Past the first launches, which always have markers.
        cudaMallocHost(&flag, 4);
        *flag = 0;
        for (int i = 0; i < 2; i++) raise_flag<<<1, 1>>>(data);
        for (int i = 0; i < 3000; i++) store<<<1, 1>>>(data);
        store<<<1, 1>>>(wild(data));
        if (is("after")) {
            raise_flag<<<1, 1>>>(flag);
            std::thread([=] {
                while (!*static_cast<volatile int *>(flag)) {}
                std::fputs("later work ran\n", stderr);
            }).detach();
        }
    }
    error = cudaDeviceSynchronize();
    std::puts(error == cudaSuccess ? "finished" : cudaGetErrorName(error));
    std::fflush(stdout);
    return error != cudaSuccess;
}

int main(int, char **argv) { return run_case(argv[1]); }
