// Uses what MPICH's C++ classes ask of the C library: exceptions, and their kinds of callback.
#include <mpi.h>

#include <cstdio>

static int errors, deletions;

static void affine(const void *in, void *inout, int count, const MPI::Datatype &) {
    auto left = static_cast<const int *>(in);
    auto right = static_cast<int *>(inout);
    for (int i = 0; i < 2 * count; i += 2) {
        right[i + 1] = left[i] * right[i + 1] + left[i + 1];
        right[i] *= left[i];
    }
}

static void count_error(MPI::Comm &comm, int *, ...) { errors += comm.Get_size(); }

static int next_value(const MPI::Comm &, int, void *, void *in, void *out, bool &flag) {
    *static_cast<const char **>(out) = static_cast<const char *>(in) + 1;
    flag = true;
    return MPI_SUCCESS;
}

static int count_deletion(MPI::Comm &, int, void *, void *) { return deletions++, MPI_SUCCESS; }

static void count_window_error(MPI::Win &window, int *, ...) { errors += 10 * window.Get_group().Get_size(); }

static int count_window_deletion(MPI::Win &, int, void *, void *) { return deletions += 10, MPI_SUCCESS; }

int main() {
    char library[MPI_MAX_LIBRARY_VERSION_STRING];
    int length, thrown = 0;
    MPI::Init();
    MPI_Get_library_version(library, &length);
    MPI::Intracomm &world = MPI::COMM_WORLD;
    int rank = world.Get_rank(), pair[2] = {2, rank + 1};

    MPI::Op op;
    op.Init(affine, false);
    world.Allreduce(MPI::IN_PLACE, pair, 1, MPI::TWOINT, op);
    op.Free();

    const char *value;
    int key = MPI::Comm::Create_keyval(next_value, count_deletion, nullptr);
    world.Set_attr(key, "abc");
    MPI::Intracomm copy = world.Dup();
    copy.Get_attr(key, &value);

    copy.Set_errhandler(MPI::Comm::Create_errhandler(count_error));
    copy.Send(pair, 1, MPI::INT, world.Get_size(), 0);
    copy.Set_errhandler(MPI::ERRORS_THROW_EXCEPTIONS);
    try {
        copy.Send(pair, 1, MPI::INT, 0, -5);
    } catch (MPI::Exception &exception) {
        thrown = exception.Get_error_class();
    }
    copy.Free();

    // MPICH would copy it to a communicator inside the window.
    world.Delete_attr(key);
    MPI::Win window = MPI::Win::Create(pair, sizeof pair, sizeof *pair, MPI::INFO_NULL, world);
    window.Set_attr(MPI::Win::Create_keyval(MPI::Win::NULL_COPY_FN, count_window_deletion, nullptr), value);
    window.Set_errhandler(MPI::Win::Create_errhandler(count_window_error));
    window.Fence(0);
    window.Put(&rank, 1, MPI::INT, world.Get_size(), 0, 1, MPI::INT);
    window.Accumulate(&rank, 1, MPI::INT, 0, 0, 1, MPI::INT, MPI::SUM);
    window.Fence(0);
    window.Free();

    if (rank == 0)
        std::printf("%.5s\n%d %d %s %d %d %d\n", library, pair[0], pair[1], value, errors, thrown, deletions);
    MPI::Finalize();
}
