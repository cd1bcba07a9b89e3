/* One collective write of a file in $TMPDIR, in which the ranks' doubles alternate, in plain MPI C.
 * The argument is the file's size in MiB. Prints the time, and the most that a rank's peak memory has
 * grown since its buffer was filled. The file is read back without MPI, and checked. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static void require(int holds, const char *otherwise) {
    if (holds) return;
    fprintf(stderr, "large_write: %s\n", otherwise);
    MPI_Abort(MPI_COMM_WORLD, 1);
}

static double peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss / 1024.0;
}

static void check(const char *path, long pieces) {
    FILE *file = fopen(path, "rb");
    double value;
    long right = 0;
    while (file && fread(&value, sizeof value, 1, file) == 1 && value == right) right++;
    remove(path);
    require(right == pieces, "the file is wrong");
}

int main(int argc, char **argv) {
    int rank, size, owner = getpid();
    char path[4096];
    MPI_Datatype type;
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    long mib = argc > 1 ? atol(argv[1]) : 0;
    require(0 < mib && mib < 16384, "give the size in MiB, from 1 to 16383");
    long count = (mib << 20) / sizeof(double) / size;
    double *values = malloc(count * sizeof *values);
    require(values != NULL, "there is no memory for the data");
    for (long i = 0; i < count; i++) values[i] = i * size + rank;
    MPI_Bcast(&owner, 1, MPI_INT, 0, MPI_COMM_WORLD);
    snprintf(path, sizeof path, "%s/large-write-%d", getenv("TMPDIR") ?: "/tmp", owner);

    double before = peak_mib(), start = MPI_Wtime(), most[2];
    MPI_Type_vector(count, 1, size, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, rank * sizeof(double), MPI_DOUBLE, type, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, values, count, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    double own[] = {MPI_Wtime() - start, peak_mib() - before};

    MPI_Reduce(own, most, 2, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        check(path, count * size);
        printf("%ld MiB: %.3f s, %.1f ns a piece, %.1f MiB more on a rank\n", mib, most[0],
               most[0] * 1e9 / count / size, most[1]);
    }
    MPI_Type_free(&type);
    MPI_Finalize();
    return 0;
}
