/* What the cases about files share. Each job works in a folder of its own, which must be empty at
 * the end. */
#include "check.h"

#include <unistd.h>

#define NO_INFO MPI_INFO_NULL
#define IGNORED MPI_STATUS_IGNORE
#define NEW (MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE)

static char folder[64] = "/tmp/rondo-files-XXXXXX";
static MPI_File file;
static MPI_Status status;

static inline void enter_folder(void) {
    CHECK(rank != 0 || mkdtemp(folder));
    OK(MPI_Bcast(folder, sizeof folder, MPI_CHAR, 0, WORLD));
    CHECK(chdir(folder) == 0);
}

static inline void leave_folder(void) {
    OK(MPI_Barrier(WORLD));
    CHECK(rank != 0 || rmdir(folder) == 0);
}

static inline void begin(void) {
    enter_folder();
    OK(MPI_File_open(WORLD, "data", NEW, NO_INFO, &file));
}

static inline void end(void) {
    OK(MPI_File_close(&file));
    CHECK(file == MPI_FILE_NULL);
    leave_folder();
}

static inline int count_of(MPI_Datatype type) {
    int count;
    OK(MPI_Get_count(&status, type, &count));
    return count;
}

static inline MPI_Offset file_size(void) {
    MPI_Offset bytes;
    OK(MPI_File_get_size(file, &bytes));
    return bytes;
}

static inline void hint(const char *key, const char *value) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, value));
    OK(MPI_File_set_info(file, info));
    OK(MPI_Info_free(&info));
}

/* Sets a view of ints, and frees its type. */
static inline void view(MPI_Offset displacement, MPI_Datatype type) {
    if (type != MPI_INT) OK(MPI_Type_commit(&type));
    OK(MPI_File_set_view(file, displacement, MPI_INT, type, "native", NO_INFO));
    if (type != MPI_INT) OK(MPI_Type_free(&type));
}

/* This rank sees one int in every `period`. */
static inline void interleave(int period) {
    MPI_Datatype type;
    OK(MPI_Type_create_resized(MPI_INT, 0, period * sizeof(int), &type));
    view(rank * sizeof(int), type);
}

/* The ints of the file, as every rank has left them, read without MPI. */
static inline int *stored(int count) {
    int *ints = calloc(count + 1, sizeof(int));
    OK(MPI_Barrier(WORLD));
    FILE *stream = fopen("data", "rb");
    EQUAL(fread(ints, sizeof(int), count + 1, stream), count);
    fclose(stream);
    OK(MPI_Barrier(WORLD));
    return ints;
}

static inline int *numbers(int count, int first, int step) {
    int *ints = malloc((count + 1) * sizeof(int));
    for (int i = 0; i < count; i++) ints[i] = first + i * step;
    return ints;
}
