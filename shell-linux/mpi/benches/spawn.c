/* Prints the median time in milliseconds from calling MPI_Comm_spawn for 2 ranks until a barrier with
 * them has completed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 11 };

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    MPI_Comm other;
    double times[ROUNDS];
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Barrier(other);
        MPI_Comm_disconnect(&other);
        return MPI_Finalize();
    }
    for (int round = 0; round < ROUNDS; round++) {
        double began = MPI_Wtime();
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &other,
                       MPI_ERRCODES_IGNORE);
        MPI_Barrier(other);
        times[round] = MPI_Wtime() - began;
        MPI_Comm_disconnect(&other);
        /* The children are to be gone before the next round. */
        usleep(300000);
    }
    qsort(times, ROUNDS, sizeof *times, ascending);
    printf("%.2f\n", times[ROUNDS / 2] * 1e3);
    return MPI_Finalize();
}
