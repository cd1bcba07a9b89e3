/* Solves Poisson's equation on a square with hypre's multigrid-preconditioned conjugate gradients. */
#include <HYPRE.h>
#include <HYPRE_krylov.h>
#include <HYPRE_parcsr_ls.h>
#include <mpi.h>
#include <stdio.h>

enum { SIDE = 64, ROWS = SIDE * SIDE };

static HYPRE_ParVector vector(int first, int last, double value, HYPRE_IJVector *builder) {
    HYPRE_ParVector result;
    HYPRE_IJVectorCreate(MPI_COMM_WORLD, first, last, builder);
    HYPRE_IJVectorSetObjectType(*builder, HYPRE_PARCSR);
    HYPRE_IJVectorInitialize(*builder);
    for (int row = first; row <= last; row++) HYPRE_IJVectorSetValues(*builder, 1, &row, &value);
    HYPRE_IJVectorAssemble(*builder);
    HYPRE_IJVectorGetObject(*builder, (void **)&result);
    return result;
}

static HYPRE_ParCSRMatrix laplacian(int first, int last) {
    HYPRE_IJMatrix builder;
    HYPRE_ParCSRMatrix result;
    HYPRE_IJMatrixCreate(MPI_COMM_WORLD, first, last, first, last, &builder);
    HYPRE_IJMatrixSetObjectType(builder, HYPRE_PARCSR);
    HYPRE_IJMatrixInitialize(builder);
    for (int row = first; row <= last; row++) {
        int columns[5] = {row}, count = 1;
        double values[5] = {4, -1, -1, -1, -1};
        if (row >= SIDE) columns[count++] = row - SIDE;
        if (row % SIDE > 0) columns[count++] = row - 1;
        if (row % SIDE < SIDE - 1) columns[count++] = row + 1;
        if (row + SIDE < ROWS) columns[count++] = row + SIDE;
        HYPRE_IJMatrixSetValues(builder, 1, &count, &row, columns, values);
    }
    HYPRE_IJMatrixAssemble(builder);
    HYPRE_IJMatrixGetObject(builder, (void **)&result);
    return result;
}

int main(int argc, char **argv) {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int rank, size, length, iterations;
    double residual, square;
    MPI_Init(&argc, &argv);
    MPI_Get_library_version(library, &length);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    HYPRE_Initialize();

    int first = ROWS * rank / size, last = ROWS * (rank + 1) / size - 1;
    HYPRE_IJVector builders[2];
    HYPRE_ParCSRMatrix a = laplacian(first, last);
    HYPRE_ParVector b = vector(first, last, 1, &builders[0]), x = vector(first, last, 0, &builders[1]);
    HYPRE_Solver solver, multigrid;
    HYPRE_BoomerAMGCreate(&multigrid);
    HYPRE_BoomerAMGSetTol(multigrid, 0);
    HYPRE_BoomerAMGSetMaxIter(multigrid, 1);
    HYPRE_ParCSRPCGCreate(MPI_COMM_WORLD, &solver);
    HYPRE_ParCSRPCGSetTol(solver, 1e-9);
    HYPRE_ParCSRPCGSetPrecond(solver, HYPRE_BoomerAMGSolve, HYPRE_BoomerAMGSetup, multigrid);
    HYPRE_ParCSRPCGSetup(solver, a, b, x);
    int failed = HYPRE_ParCSRPCGSolve(solver, a, b, x);
    HYPRE_ParCSRPCGGetNumIterations(solver, &iterations);
    HYPRE_ParCSRPCGGetFinalRelativeResidualNorm(solver, &residual);
    HYPRE_ParVectorInnerProd(x, x, &square);
    if (rank == 0)
        printf("%.5s\n%d iterations, residual %.5e, x.x %.11e\n", library, iterations, residual, square);

    HYPRE_Finalize();
    MPI_Finalize();
    return failed;
}
