/* What the cases about windows share: one window at a time, of any flavor. */
#include "check.h"

#define NO_INFO MPI_INFO_NULL
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

enum flavor { CREATED, CREATED_ON_ALLOC_MEM, ALLOCATED, DYNAMIC, SHARED };

/* Runs the statement after it with a new window of each flavor. Each part is `bytes` zeros. */
#define FOR_EACH_FLAVOR(bytes)                                                                     \
    for (flavor = 0; flavor < flavors() && (begin(bytes), 1); end(), flavor++)

static enum flavor flavor;
static MPI_Win window;
static void *memory;
static MPI_Aint addresses[16];

/* Only the ranks of one node can have a shared window. */
static inline int flavors(void) {
    MPI_Comm node;
    int neighbors;
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, NO_INFO, &node));
    OK(MPI_Comm_size(node, &neighbors));
    OK(MPI_Comm_free(&node));
    return neighbors == size ? SHARED + 1 : SHARED;
}

/* Each rank has another unit, so that an origin which uses its own is caught. */
static inline int unit_of(int owner) { return 1 << owner % 3; }

/* The displacement of a byte of the target's part, whose offset is a multiple of 4. */
static inline MPI_Aint at(int target, MPI_Aint offset) {
    return flavor == DYNAMIC ? addresses[target] + offset : offset / unit_of(target);
}

/* Orders each rank's loads and stores with the operations of the others. It is for use in no epoch. */
static inline void settle(void) {
    OK(MPI_Barrier(WORLD));
    OK(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window));
    OK(MPI_Win_sync(window));
    OK(MPI_Win_unlock(rank, window));
    OK(MPI_Barrier(WORLD));
}

static inline void begin(MPI_Aint bytes) {
    int unit = unit_of(rank);
    if (flavor == ALLOCATED || flavor == SHARED) {
        OK((flavor == SHARED ? MPI_Win_allocate_shared : MPI_Win_allocate)(bytes, unit, NO_INFO, WORLD,
                                                                           &memory, &window));
    } else if (flavor == DYNAMIC) {
        MPI_Aint own;
        CHECK((memory = malloc(bytes + 1)) && size <= LENGTH(addresses));
        OK(MPI_Win_create_dynamic(NO_INFO, WORLD, &window));
        OK(MPI_Win_attach(window, memory, bytes));
        OK(MPI_Get_address(memory, &own));
        OK(MPI_Allgather(&own, 1, MPI_AINT, addresses, 1, MPI_AINT, WORLD));
    } else {
        if (flavor == CREATED) CHECK(memory = malloc(bytes + 1));
        else OK(MPI_Alloc_mem(bytes, NO_INFO, &memory));
        OK(MPI_Win_create(memory, bytes, unit, NO_INFO, WORLD, &window));
    }
    OK(MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN));
    if (bytes > 0) memset(memory, 0, bytes);
    settle();
}

static inline void end(void) {
    OK(MPI_Win_free(&window));
    EQUAL(window, MPI_WIN_NULL);
    if (flavor == CREATED || flavor == DYNAMIC) free(memory);
    if (flavor == CREATED_ON_ALLOC_MEM) OK(MPI_Free_mem(memory));
}

static inline MPI_Group group_of(int count, const int *ranks) {
    MPI_Group all, some;
    OK(MPI_Win_get_group(window, &all));
    OK(MPI_Group_incl(all, count, ranks, &some));
    OK(MPI_Group_free(&all));
    return some;
}
