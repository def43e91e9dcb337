/* A pretend NCCL over the fake driver. Its ranks meet in a file in the working folder. As in the
 * real one, a call returns at once, its kernel waits for the others, and nothing is compared. */
#include "nccl.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gpu.h"

enum {
    MOST_RANKS = 16
};

struct meeting {
    _Atomic int pids[MOST_RANKS];
    _Atomic int colours[MOST_RANKS]; /* + 1 */
    _Atomic uint32_t arrived[MOST_RANKS];
    _Atomic uint32_t sent[MOST_RANKS][MOST_RANKS];
};

struct ncclComm {
    struct meeting *meeting;
    ncclUniqueId id;
    int rank;
    int count;
    uint32_t sequence;
    uint32_t received[MOST_RANKS];
    _Atomic bool aborted;
    int splits;
    ncclComm_t late_child;
    ncclComm_t *late_place;
};

struct operation {
    struct waiting_kernel kernel;
    ncclComm_t comm;
    uint32_t sequence; /* 0 for a send */
    int peer;          /* -1 for a collective */
};

static void run(struct waiting_kernel *kernel) {
    struct operation *operation = (struct operation *)kernel;
    ncclComm_t comm = operation->comm;
    struct meeting *meeting = comm->meeting;
    if (operation->peer < 0)
        meeting->arrived[comm->rank] = operation->sequence;
    else if (!operation->sequence)
        meeting->sent[comm->rank][operation->peer]++;
    for (int rank = 0; rank < comm->count; rank++)
        while (!comm->aborted &&
               (operation->peer < 0
                    ? meeting->arrived[rank] < operation->sequence ||
                          (getenv("FAKE_CUT_NETWORK") && operation->sequence > 3)
                    : meeting->sent[operation->peer][comm->rank] < operation->sequence))
            usleep(200);
    free(operation);
}

static int launch(ncclComm_t comm, uint32_t sequence, int peer, CUstream stream) {
    static CUfunction function;
    CUmodule module;
    if (!function && !cuModuleLoad(&module, "nccl"))
        cuModuleGetFunction(&function, module, "ncclDevKernel_Generic");
    struct operation *operation = malloc(sizeof *operation);
    *operation = (struct operation){{run}, comm, sequence, peer};
    return cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&operation}, NULL)
               ? ncclUnhandledCudaError
               : ncclSuccess;
}

int ncclCommInitRank(ncclComm_t *handle, int count, ncclUniqueId id, int rank) {
    ncclComm_t comm = *handle = calloc(1, sizeof *comm);
    int file = open(id.internal, O_RDWR | O_CREAT, 0600);
    if (ftruncate(file, sizeof *comm->meeting) != 0)
        return ncclSystemError;
    *comm = (struct ncclComm){
        mmap(NULL, sizeof *comm->meeting, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0), id,
        .rank = rank, .count = count};
    close(file);
    comm->meeting->pids[rank] = getpid();
    for (int other = 0; other < count; other++)
        while (!comm->meeting->pids[other])
            usleep(200);
    return ncclSuccess;
}

/* Always with the same colours. With FAKE_LATE_SPLITS, the child comes when the job asks again. */
int ncclCommSplit(ncclComm_t comm, int colour, int key, ncclComm_t *child, void *config) {
    (void)key, (void)config;
    int count = 0;
    int rank = 0;
    comm->meeting->colours[comm->rank] = colour + 1;
    for (int other = 0; other < comm->count; other++) {
        while (!comm->meeting->colours[other])
            usleep(200);
        count += comm->meeting->colours[other] == colour + 1;
        rank += comm->meeting->colours[other] == colour + 1 && other < comm->rank;
    }
    ncclUniqueId id = {""};
    snprintf(id.internal, sizeof id.internal, "%.100s.%d.%d", comm->id.internal, colour,
             comm->splits++);
    if (!getenv("FAKE_LATE_SPLITS"))
        return ncclCommInitRank(child, count, id, rank);
    *child = NULL;
    comm->late_place = child;
    return ncclCommInitRank(&comm->late_child, count, id, rank) ?: ncclInProgress;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int reduction,
                  ncclComm_t comm, CUstream stream) {
    (void)from, (void)to, (void)count, (void)reduction;
    return type < 0 ? ncclInvalidArgument : launch(comm, ++comm->sequence, -1, stream);
}

int ncclBroadcast(const void *from, void *to, size_t count, int type, int root, ncclComm_t comm,
                  CUstream stream) {
    return ncclAllReduce(from, to, count, type, root, comm, stream);
}

int ncclSend(const void *from, size_t count, int type, int peer, ncclComm_t comm, CUstream stream) {
    (void)from, (void)count, (void)type;
    return launch(comm, 0, peer, stream);
}

int ncclRecv(void *to, size_t count, int type, int peer, ncclComm_t comm, CUstream stream) {
    (void)to, (void)count, (void)type;
    return launch(comm, ++comm->received[peer], peer, stream);
}

int ncclCommCount(ncclComm_t comm, int *count) {
    *count = comm->count;
    return ncclSuccess;
}

int ncclCommUserRank(ncclComm_t comm, int *rank) {
    *rank = comm->rank;
    return ncclSuccess;
}

/* Only sockets show that a peer has gone. */
int ncclCommGetAsyncError(ncclComm_t comm, int *state) {
    *state = ncclSuccess;
    if (comm->late_place)
        *comm->late_place = comm->late_child;
    comm->late_place = NULL;
    for (int rank = 0; getenv("FAKE_SOCKETS") && rank < comm->count; rank++)
        if (kill(comm->meeting->pids[rank], 0) != 0)
            *state = ncclRemoteError;
    return ncclSuccess;
}

int ncclCommAbort(ncclComm_t comm) {
    comm->aborted = true;
    return ncclSuccess;
}

int ncclCommDestroy(ncclComm_t comm) {
    const char *delay = getenv("FAKE_DESTROY_MS");
    if (delay)
        usleep((useconds_t)strtol(delay, NULL, 10) * 1000);
    return comm ? ncclSuccess : ncclInvalidArgument;
}
