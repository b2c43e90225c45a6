// A solver captures a graph again for each time step, since the step's length changes.
// The fault: it destroys the captured graph, but never the executable one.
#include <cstdio>
#include <cstdlib>
#include <string>

constexpr int CELLS = 1 << 24;

static void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

__global__ void diffuse(const float *from, float *to, float dt) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < CELLS - 1) to[i] = from[i] + dt * (from[i - 1] - 2 * from[i] + from[i + 1]);
}

int main(int argc, char **argv) {
    bool fixed = argc > 1 && std::string(argv[1]) == "fixed";
    float *heat, *next;
    cudaStream_t stream;
    check(cudaStreamCreate(&stream));
    check(cudaMalloc(&heat, CELLS * sizeof(float)));
    check(cudaMalloc(&next, CELLS * sizeof(float)));
    check(cudaMemset(heat, 0, CELLS * sizeof(float)));

    for (int step = 0; step < 1500; step++) {
        float dt = 0.4f / (1 + step % 7);
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        diffuse<<<CELLS / 256, 256, 0, stream>>>(heat, next, dt);
        diffuse<<<CELLS / 256, 256, 0, stream>>>(next, heat, dt);
        check(cudaStreamEndCapture(stream, &graph));
        check(cudaGraphInstantiate(&executable, graph, 0));
        check(cudaGraphDestroy(graph));
        check(cudaGraphLaunch(executable, stream));
        check(cudaStreamSynchronize(stream));
        if (fixed) check(cudaGraphExecDestroy(executable));
    }

    check(cudaFree(next));
    check(cudaFree(heat));
    check(cudaStreamDestroy(stream));
}
