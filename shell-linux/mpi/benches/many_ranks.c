/* What grows with the ranks of one node, in figures that mean something with few cores too.
 *
 *   bcast      the root's nanoseconds in an 8-byte broadcast, while the other ranks are outside MPI
 *   alltoall   the MiB of shared pages and page tables of all ranks, after 1 and 50 alltoalls of 256 bytes
 *   alltoallv  the CPU microseconds of each rank, in an alltoallv of 8 bytes with two neighbours
 *   graph      the same in making a ring by MPI_Dist_graph_create, and the MiB of shared pages after it
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static void check(int is_right) {
    if (!is_right) fprintf(stderr, "rank %d got a wrong result\n", rank), MPI_Abort(WORLD, 1);
}

static double sum(double value) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, WORLD);
    return value;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void bcast(void) {
    enum { BATCHES = 31, WARM = 4, TIMED = 16, PAUSE = 20000 };
    double times[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        MPI_Barrier(WORLD);
        usleep(rank == 0 ? PAUSE : 2 * PAUSE);
        double start = 0;
        for (long call = 0; call < WARM + TIMED; call++) {
            if (call == WARM) start = MPI_Wtime();
            long value = rank == 0 ? call : -1;
            MPI_Bcast(&value, 1, MPI_LONG, 0, WORLD);
            check(value == call);
        }
        times[batch] = (MPI_Wtime() - start) / TIMED;
    }
    qsort(times, BATCHES, sizeof *times, by_value);
    if (rank == 0) printf("%.0f ns\n", times[BATCHES / 2] * 1e9);
}

static double mebibytes(const char *path, const char *field) {
    char line[256];
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) return fclose(file), atof(line + strlen(field)) / 1024;
    fprintf(stderr, "%s has no %s\n", path, field);
    return MPI_Abort(WORLD, 1);
}

static void alltoall(void) {
    enum { BLOCK = 256, CALLS = 50 };
    char *out = malloc(size * BLOCK), *in = malloc(size * BLOCK);
    for (int call = 1; call <= CALLS; call++) {
        memset(out, rank + call, size * BLOCK);
        MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, WORLD);
        for (int at = 0; at < size * BLOCK; at++) check(in[at] == (char)(at / BLOCK + call));
        if (call != 1 && call != CALLS) continue;
        MPI_Barrier(WORLD);
        /* Each rank is charged its share of a page that several have mapped. */
        double shared = sum(mebibytes("/proc/self/smaps_rollup", "Pss_Shmem:"));
        double tables = sum(mebibytes("/proc/self/status", "VmPTE:"));
        if (rank == 0) printf("%.1f + %.1f MiB%s", shared, tables, call == CALLS ? "\n" : ", then ");
    }
}

static double cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

static void alltoallv(void) {
    enum { WARM = 20, TIMED = 2000 };
    int *counts = calloc(size, sizeof(int)), *places = calloc(size, sizeof(int));
    int before = (rank + size - 1) % size, after = (rank + 1) % size;
    counts[before] = counts[after] = places[after] = 1;
    double start = 0;
    for (long call = 0; call < WARM + TIMED; call++) {
        if (call == WARM) MPI_Barrier(WORLD), start = cpu_time();
        long out[] = {rank + call, rank + call}, in[2];
        MPI_Alltoallv(out, counts, places, MPI_LONG, in, counts, places, MPI_LONG, WORLD);
        check(in[places[before]] == before + call && in[1] == after + call);
    }
    double each = sum(cpu_time() - start) / size / TIMED;
    if (rank == 0) printf("%.2f us\n", each * 1e6);
}

static void graph(void) {
    enum { TIMED = 20 };
    int ends[] = {(rank + size - 1) % size, (rank + 1) % size}, degree = 2, in, out, is_weighted;
    double start = 0;
    for (int call = 0; call <= TIMED; call++) {
        MPI_Comm ring;
        if (call == 1) MPI_Barrier(WORLD), start = cpu_time();
        MPI_Dist_graph_create(WORLD, 1, &rank, &degree, ends, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &ring);
        MPI_Dist_graph_neighbors_count(ring, &in, &out, &is_weighted);
        check(in == 2 && out == 2);
        MPI_Comm_free(&ring);
    }
    double each = sum(cpu_time() - start) / size / TIMED;
    double shared = sum(mebibytes("/proc/self/smaps_rollup", "Pss_Shmem:"));
    if (rank == 0) printf("%.0f us, %.0f MiB\n", each * 1e6, shared);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    const char *name = argc == 2 ? argv[1] : "";
    if (strcmp(name, "bcast") == 0) bcast();
    else if (strcmp(name, "alltoall") == 0) alltoall();
    else if (strcmp(name, "alltoallv") == 0) alltoallv();
    else if (strcmp(name, "graph") == 0) graph();
    else fprintf(stderr, "usage: many_ranks bcast | alltoall | alltoallv | graph\n"), MPI_Abort(WORLD, 2);
    return MPI_Finalize();
}
