/* Ping-pong of data with gaps between two ranks, in plain MPI C so that any library can run it.
 * Prints each layout, the packed bytes, and the median microseconds one way. The sender writes every
 * block first and the receiver checks every block, as a halo exchange would; that time is included.
 * An argument keeps only the layouts whose name contains it. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BATCHES = 5, LARGEST = 1 << 20, WIDEST = 64 };
static const double BATCH_SECONDS = 2e-3;

/* Blocks of `width` ints, each in a cell of `stride`. Uneven ones shift within their cells. */
static const struct layout {
    const char *name;
    int width, stride, uneven;
} layouts[] = {
    {"vector-4-of-8", 1, 2},    {"vector-8-of-16", 2, 4},       {"vector-16-of-32", 4, 8},
    {"vector-8-of-264", 2, 66}, {"vector-512-of-1024", 128, 256}, {"indexed-24", 6, 12, 1},
};

static int rank, blocks, *places, *out, *in;
static MPI_Datatype type;

static double batch(long trips) {
    static int serial;
    double elapsed, slowest;
    MPI_Barrier(MPI_COMM_WORLD);
    elapsed = -MPI_Wtime();
    for (long turn = 0; turn < 2 * trips; turn++) {
        int value = ++serial, wrong = 0, n = blocks;
        if (turn % 2 == rank) {
            for (int i = 0; i < n; i++) out[places[i]] = value;
            MPI_Send(out, 1, type, 1 - rank, 0, MPI_COMM_WORLD);
        } else {
            MPI_Recv(in, 1, type, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            for (int i = 0; i < n; i++) wrong |= in[places[i]] ^ value;
        }
        if (wrong) MPI_Abort(MPI_COMM_WORLD, 1);
    }
    elapsed += MPI_Wtime();
    MPI_Allreduce(&elapsed, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void measure(const struct layout *layout, int bytes) {
    double times[BATCHES];
    long trips = 1;
    blocks = bytes / sizeof(int) / layout->width;
    for (int i = 0; i < blocks; i++) places[i] = i * layout->stride + layout->uneven * (i % 5);
    if (layout->uneven) MPI_Type_create_indexed_block(blocks, layout->width, places, MPI_INT, &type);
    else MPI_Type_vector(blocks, layout->width, layout->stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    batch(2);
    while (batch(trips) < BATCH_SECONDS) trips *= 2;
    for (int b = 0; b < BATCHES; b++) times[b] = batch(trips) / trips / 2;
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%-20s %8d %10.2f\n", layout->name, bytes, times[BATCHES / 2] * 1e6);
    MPI_Type_free(&type);
}

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    places = malloc(LARGEST), out = calloc(WIDEST, LARGEST), in = calloc(WIDEST, LARGEST);
    if (size != 2 || !places || !out || !in) {
        fputs("strided needs exactly 2 ranks, and 130 MiB for each\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (argc < 2 || strstr(layouts[i].name, argv[1]))
            for (int bytes = 1024; bytes <= LARGEST; bytes *= 32) measure(&layouts[i], bytes);
    MPI_Finalize();
    return 0;
}
