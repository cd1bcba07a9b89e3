/* What the library does with the process's memory and address space. */
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#define MIB (1L << 20)

static void all_are(const char *block, long bytes, char value) {
    for (long at = 0; at < bytes; at += 1021) EQUAL(block[at], value);
}

static void child_succeeded(pid_t child) {
    int status;
    EQUAL(waitpid(child, &status, 0), child);
    EQUAL(status, 0);
}

/* A figure of /proc/self/status, in bytes. */
static long usage(const char *name) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, name, strlen(name))) kib = atol(line + strlen(name) + 1);
    fclose(status);
    CHECK(kib >= 0);
    return kib << 10;
}

CASE(a_child_has_its_own_copy_of_alloc_mem) {
    char *block, *freed, *untouched, *other = malloc(3 * MIB), byte = 0;
    int changed[2];
    OK(MPI_Alloc_mem(3 * MIB, MPI_INFO_NULL, &block));
    OK(MPI_Alloc_mem(1024 * MIB, MPI_INFO_NULL, &untouched));
    OK(MPI_Alloc_mem(MIB, MPI_INFO_NULL, &freed));
    memset(block, 1, 3 * MIB), memset(freed, 1, MIB);
    EQUAL(pipe(changed), 0);
    pid_t child = fork();
    if (!child) {
        EQUAL(read(changed[0], &byte, 1), 1);
        all_are(block, 3 * MIB, 1), all_are(freed, MIB, 1);
        memset(block, 3, 3 * MIB), untouched[512 * MIB] = 3;
        if (!(child = fork())) all_are(block, 3 * MIB, 3), memset(block, 4, 3 * MIB), _exit(0);
        child_succeeded(child);
        all_are(block, 3 * MIB, 3);
        CHECK(usage("VmRSS") < 256 * MIB);
        OK(MPI_Free_mem(block));
        _exit(0);
    }
    memset(block, 2, 3 * MIB);
    OK(MPI_Free_mem(freed));
    EQUAL(write(changed[1], &byte, 1), 1);
    child_succeeded(child);
    all_are(block, 3 * MIB, 2);
    EQUAL(untouched[512 * MIB], 0);

    /* The parent's memory is still what its peers read. */
    memset(block, 5 + rank, 3 * MIB);
    OK(MPI_Sendrecv(block, 3 * MIB, MPI_CHAR, size - 1 - rank, 0, other, 3 * MIB, MPI_CHAR,
                    size - 1 - rank, 0, WORLD, MPI_STATUS_IGNORE));
    all_are(other, 3 * MIB, 5 + size - 1 - rank);
}

/* A leak checker reads, and mlockall commits, all that is accessible. */
CASE(little_of_the_reserved_address_space_is_accessible) {
    char line[512], access[8];
    long start, end, accessible = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%lx-%lx %4s", &start, &end, access) == 3 && access[0] == 'r')
            accessible += end - start;
    fclose(maps);
    CHECK(accessible > MIB && accessible < 128 * MIB);
}

/* An ordinary program that frees all that it makes, for valgrind. */
CASE(does_a_little_of_everything) {
    struct { double value; int index; } pairs[1000];
    char *block, *other = malloc(MIB);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, sum = 1;
    MPI_Comm comm;
    MPI_Datatype column;
    MPI_Request requests[2];
    OK(MPI_Comm_dup(WORLD, &comm));
    OK(MPI_Type_vector(100, 1, 3, MPI_CHAR, &column));
    OK(MPI_Type_commit(&column));
    OK(MPI_Alloc_mem(MIB, MPI_INFO_NULL, &block));
    memset(block, 1, MIB);
    OK(MPI_Irecv(other, MIB, MPI_CHAR, previous, 0, comm, &requests[0]));
    OK(MPI_Isend(block, MIB, MPI_CHAR, next, 0, comm, &requests[1]));
    OK(MPI_Wait(&requests[0], MPI_STATUS_IGNORE));
    OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    OK(MPI_Bcast(other, 2, column, 0, comm));
    all_are(other, MIB, 1);
    for (int i = 0; i < LENGTH(pairs); i++) pairs[i].value = rank, pairs[i].index = rank;
    OK(MPI_Allreduce(MPI_IN_PLACE, pairs, LENGTH(pairs), MPI_DOUBLE_INT, MPI_MAXLOC, comm));
    OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK(pairs[999].index == size - 1 && sum == size);
    OK(MPI_Free_mem(block));
    OK(MPI_Type_free(&column));
    OK(MPI_Comm_free(&comm));
    free(other);
}

BARE_CASE(a_large_maxloc_fits_under_a_limit_on_address_space) {
    struct rlimit limit = {2000000L << 10, 2000000L << 10};
    struct pair { double value; int index; } *mine = malloc(200 * MIB), *best = malloc(200 * MIB);
    int count = 200 * MIB / sizeof *mine;
    EQUAL(setrlimit(RLIMIT_AS, &limit), 0);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    OK(MPI_Comm_size(WORLD, &size));
    for (int i = 0; i < count; i++) mine[i] = (struct pair){i % size == rank ? i : -1, rank};
    OK(MPI_Allreduce(mine, best, count, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD));
    for (int i = 0; i < count; i++) CHECK(best[i].value == i && best[i].index == i % size);
    OK(MPI_Finalize());
}

/* An exchange in place has to keep a copy of the block that it sends. */
CASE(large_scratch_goes_back_to_the_system) {
    char *blocks = malloc(size * 160 * MIB);
    memset(blocks, rank, size * 160 * MIB);
    long before = usage("RssAnon");
    OK(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_CHAR, blocks, 160 * MIB, MPI_CHAR, WORLD));
    CHECK(usage("RssAnon") - before <= 64 * MIB);
    for (int from = 0; from < size; from++) all_are(blocks + from * 160 * MIB, 160 * MIB, from);
}

CASE(a_long_chain_of_datatypes_is_freed) {
    for (int kind = 0; kind < 4; kind++) {
        MPI_Datatype type, next;
        OK(MPI_Type_dup(MPI_INT, &type));
        for (int i = 0, one = 1; i < 100000; i++, type = next) {
            MPI_Aint zero = 0;
            if (kind == 0) OK(MPI_Type_dup(type, &next));
            if (kind == 1) OK(MPI_Type_contiguous(1, type, &next));
            if (kind == 2) OK(MPI_Type_create_resized(type, 0, 4, &next));
            if (kind == 3) OK(MPI_Type_create_struct(1, &one, &zero, &type, &next));
            OK(MPI_Type_free(&type));
        }
        OK(MPI_Type_free(&type));
    }
}
