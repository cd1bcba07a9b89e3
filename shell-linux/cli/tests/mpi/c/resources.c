#define _GNU_SOURCE
#include <sched.h>

#include "check.h"

/* Open MPI's ABI has no split by resources, and its split by hardware takes no process set. */
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
#define GUIDED MPI_COMM_TYPE_RESOURCE_GUIDED
#else
#define GUIDED MPI_COMM_TYPE_HW_GUIDED
#endif

/* The size of this rank's part, or 0 if it has none. */
static int split_size(int type, const char *key, const char *value) {
    MPI_Info info;
    MPI_Comm part;
    int ranks = 0;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, value));
    OK(MPI_Comm_split_type(WORLD, type, 0, info, &part));
    if (part != MPI_COMM_NULL) OK(MPI_Comm_size(part, &ranks));
    OK(MPI_Info_free(&info));
    return ranks;
}

/* Checks that just the kinds that are true give a communicator, and says how many are. */
static int kinds_that_agree(void) {
    MPI_Info info;
    char key[MPI_MAX_INFO_KEY + 1], value[8];
    int count, flag, confined = 0;
    OK(MPI_Get_hw_resource_info(&info));
    OK(MPI_Info_get_nkeys(info, &count));
    EQUAL(count, 8);
    for (int n = 0; n < count; n++) {
        OK(MPI_Info_get_nthkey(info, n, key));
        OK(MPI_Info_get(info, key, sizeof value - 1, value, &flag));
        int ranks = split_size(GUIDED, "mpi_hw_resource_type", key);
        CHECK(strcmp(value, ranks ? "true" : "false") == 0);
        confined += ranks > 0;
    }
    return confined;
}

CASE(the_hardware_info_agrees_with_splits) {
    cpu_set_t all, one;
    int cpus[2], found = 0;
    CPU_ZERO(&all);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &all);
    sched_setaffinity(0, sizeof all, &all);
    sched_getaffinity(0, sizeof all, &all);
    for (int cpu = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
        if (CPU_ISSET(cpu, &all)) cpus[found++] = cpu;
    int before = kinds_that_agree();
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "hwloc://Machine"), size);
    EQUAL(split_size(GUIDED, "mpi_hw_resource_type", "hwloc://PU"), found == 1 ? size : 0);
    if (found == 1) return;

    /* Ranks 0 and 2 share a hardware thread, and rank 1 has another. */
    CPU_ZERO(&one);
    CPU_SET(cpus[rank % 2], &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(kinds_that_agree() > before);
    EQUAL(split_size(GUIDED, "mpi_hw_resource_type", " HWThread"), 2 - rank % 2);
    EQUAL(split_size(MPI_COMM_TYPE_HW_UNGUIDED, "no", "guide"), 2 - rank % 2);
}

CASE(a_process_set_guides_a_split) {
#ifdef MPI_COMM_TYPE_RESOURCE_GUIDED
    const char *key = "mpi_pset_name";
    EQUAL(split_size(GUIDED, key, "mpi://WORLD"), size);
    EQUAL(split_size(GUIDED, key, "mpi://SELF"), 1);
    EQUAL(split_size(GUIDED, key, "mpi://MOON"), 0);
    EQUAL(split_size(GUIDED, key, "mpix://SHARED"), split_size(MPI_COMM_TYPE_SHARED, "a", "b"));
    EQUAL(split_size(GUIDED, key, rank ? "mpi://WORLD" : "mpi://SELF"), rank ? size - 1 : 1);
    EQUAL(split_size(rank ? GUIDED : MPI_UNDEFINED, key, "mpi://WORLD"), rank ? size - 1 : 0);

    MPI_Info both;
    MPI_Comm part;
    OK(MPI_Info_create(&both));
    OK(MPI_Info_set(both, key, "mpi://WORLD"));
    OK(MPI_Info_set(both, "mpi_hw_resource_type", "core"));
    FAILS(MPI_Comm_split_type(WORLD, GUIDED, 0, both, &part), MPI_ERR_INFO);
#endif
    EQUAL(split_size(MPI_COMM_TYPE_HW_GUIDED, "mpi_pset_name", "mpi://WORLD"), 0);
}
