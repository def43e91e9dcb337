// Moves particles through a flow field. One particle leaves the grid, and its cell number then
// points far outside the field. The error surfaces ten launches later, in an innocent copy.
#include <cstdio>
#include <vector>

struct Particle {
    float position;
    float velocity;
};

constexpr int particle_count = 512;
constexpr int cell_count = 1024;

__global__ void find_cells(const Particle *particles, int *cell) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    cell[i] = static_cast<int>(particles[i].position * cell_count);
}

__global__ void advect(Particle *particles, const float *field, const int *cell) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float v = particles[i].velocity;
    v += field[cell[i]];
    particles[i].position += 1e-4f * v;
}

__global__ void kick(Particle *particles, int which, float position) {
    particles[which].position = position;
}

__attribute__((noinline)) void step(Particle *particles, const float *field, int *cell) {
    find_cells<<<particle_count / 128, 128>>>(particles, cell);
    advect<<<particle_count / 128, 128>>>(particles, field, cell);
    cudaPeekAtLastError();
}

static bool failed(cudaError_t error) {
    if (error != cudaSuccess)
        std::fprintf(stderr, "particles: %s\n", cudaGetErrorString(error));
    return error != cudaSuccess;
}

int main() {
    Particle *particles;
    float *field;
    int *cell;
    if (failed(cudaMalloc(&particles, particle_count * sizeof(Particle))) ||
        failed(cudaMalloc(&field, cell_count * sizeof(float))) ||
        failed(cudaMalloc(&cell, particle_count * sizeof(int))))
        return 1;
    cudaMemset(particles, 0, particle_count * sizeof(Particle));
    cudaMemset(field, 0, cell_count * sizeof(float));
    for (int frame = 0; frame < 30; frame++) {
        if (frame == 24)
            kick<<<1, 1>>>(particles, 170, 2e5f);
        step(particles, field, cell);
    }
    std::vector<Particle> result(particle_count);
    return failed(cudaMemcpy(result.data(), particles, particle_count * sizeof(Particle),
                             cudaMemcpyDeviceToHost));
}
