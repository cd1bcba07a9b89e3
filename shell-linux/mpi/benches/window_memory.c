/* Whether windows leak, in plain MPI C. Prints the most that a rank has of resident memory, mappings
 * and descriptors before and after 10,000 windows of each flavor have been made, used and freed. Then
 * prints the peak of its memory before and after ten million puts in one epoch. */
#include <dirent.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOWS = 10000, WARM_UP = 100, PUTS = 10000000, SLOTS = 8000, BYTES = SLOTS * sizeof(long) };
enum flavor { CREATED, ALLOCATED, SHARED, DYNAMIC };

static int rank, size;
static long slots[SLOTS], numbers[SLOTS];

static void require(int holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "window_memory: %s\n", otherwise);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* A field of /proc/self/status. */
static long kib(const char *field) {
    char line[256];
    long value = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, field, strlen(field)) == 0) value = atol(line + strlen(field));
    require(value >= 0, "/proc/self/status cannot be read");
    fclose(file);
    return value;
}

static long mappings(void) {
    long lines = 0;
    FILE *file = fopen("/proc/self/maps", "r");
    require(file != NULL, "/proc/self/maps cannot be read");
    for (int c; (c = getc(file)) != EOF;) lines += c == '\n';
    fclose(file);
    return lines;
}

static long descriptors(void) {
    long entries = 0;
    DIR *folder = opendir("/proc/self/fd");
    require(folder != NULL, "/proc/self/fd cannot be read");
    while (readdir(folder)) entries++;
    closedir(folder);
    return entries - 3; /* The two dots, and the folder itself. */
}

static void measure(long most[4]) {
    long own[] = {kib("VmRSS:"), mappings(), descriptors(), kib("VmHWM:")};
    MPI_Allreduce(own, most, 4, MPI_LONG, MPI_MAX, MPI_COMM_WORLD);
}

/* Each rank fills its own part, and the last rank's gets a put from every rank. */
static void use_a_window(enum flavor flavor, MPI_Comm comm) {
    MPI_Win window;
    MPI_Aint start = 0;
    void *memory = slots;
    int last;
    MPI_Comm_size(comm, &last);
    last--;
    if (flavor == CREATED) MPI_Win_create(slots, BYTES, 1, MPI_INFO_NULL, comm, &window);
    if (flavor == ALLOCATED) MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, comm, &memory, &window);
    if (flavor == SHARED) MPI_Win_allocate_shared(BYTES, 1, MPI_INFO_NULL, comm, &memory, &window);
    if (flavor == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, comm, &window);
        MPI_Win_attach(window, slots, BYTES);
        MPI_Get_address(slots, &start);
    }
    memset(memory, 0, BYTES);
    MPI_Bcast(&start, 1, MPI_AINT, last, comm);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, last, 0, window);
    MPI_Put(numbers, SLOTS, MPI_LONG, last, start, SLOTS, MPI_LONG, window);
    MPI_Win_unlock(last, window);
    MPI_Win_free(&window);
}

static void put_in_one_epoch(void) {
    MPI_Win window;
    int next = (rank + 1) % size;
    memset(slots, 0, BYTES);
    MPI_Win_create(slots, BYTES, sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    /* The stride keeps a library from merging neighbours. */
    for (long put = 0, slot = 0; put < PUTS; put++, slot = (slot + 7) % SLOTS)
        MPI_Put(&numbers[slot], 1, MPI_LONG, next, slot, 1, MPI_LONG, window);
    MPI_Win_fence(0, window);
    require(memcmp(slots, numbers, BYTES) == 0, "the window is wrong");
    MPI_Win_free(&window);
}

int main(int argc, char **argv) {
    const char *names[] = {"created", "allocated", "shared", "dynamic"};
    long before[4], after[4];
    MPI_Comm node;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    for (int slot = 0; slot < SLOTS; slot++) numbers[slot] = slot + 1;

    for (enum flavor flavor = CREATED; flavor <= DYNAMIC; flavor++) {
        for (int made = -WARM_UP; made < WINDOWS; made++) {
            if (made == 0) measure(before);
            use_a_window(flavor, flavor == SHARED ? node : MPI_COMM_WORLD);
        }
        measure(after);
        if (rank == 0)
            printf("%d %s windows: %ld to %ld KiB resident, %ld to %ld mappings, %ld to %ld descriptors\n",
                   WINDOWS, names[flavor], before[0], after[0], before[1], after[1], before[2], after[2]);
    }
    measure(before);
    put_in_one_epoch();
    measure(after);
    if (rank == 0) printf("%d puts in one epoch: a peak of %ld to %ld KiB\n", PUTS, before[3], after[3]);
    MPI_Comm_free(&node);
    MPI_Finalize();
}
