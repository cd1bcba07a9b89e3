/* A profiling library that appends the name of the MPI under it to the file $WITNESS. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int MPI_Finalize(void) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    FILE *file = fopen(getenv("WITNESS"), "a");
    PMPI_Get_library_version(library, &length);
    fprintf(file, "%s\n", library);
    fclose(file);
    return PMPI_Finalize();
}
