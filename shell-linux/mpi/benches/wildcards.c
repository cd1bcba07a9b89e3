/* One rank sends itself 8 bytes in several ways, beside 10,000 receives or messages that never match them.
 * wildcards.sh counts the instructions in each call of `measured`, and this prints what that call was. */
#include <mpi.h>
#include <stdio.h>

enum { IDLE = 10000, ROUNDS = 1000 };
enum { RECV, IRECV, ANY_SOURCE, PROBE, WAYS };

static void exchange(int way) {
    double sent = 1, received;
    MPI_Request request;
    if (way == IRECV) MPI_Irecv(&received, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &request);
    MPI_Send(&sent, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    if (way == PROBE) MPI_Probe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (way == IRECV) MPI_Wait(&request, MPI_STATUS_IGNORE);
    else MPI_Recv(&received, 1, MPI_DOUBLE, way == RECV ? 0 : MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) void measured(int way) {
    for (int round = 0; round < ROUNDS; round++) exchange(way);
}

static void row(const char *beside) {
    puts(beside);
    for (int way = 0; way < WAYS; way++) {
        exchange(way);
        measured(way);
    }
}

static void beside_receives(const char *name, MPI_Comm comm, int has_tags) {
    static MPI_Request requests[IDLE];
    for (int at = 0; at < IDLE; at++)
        MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, has_tags ? 1 + at : MPI_ANY_TAG, comm, &requests[at]);
    row(name);
    for (int at = 0; at < IDLE; at++) {
        MPI_Cancel(&requests[at]);
        MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    }
}

static void beside_messages(const char *name, MPI_Comm comm) {
    for (int at = 0; at < IDLE; at++) MPI_Send(NULL, 0, MPI_BYTE, 0, 1 + at, comm);
    row(name);
    for (int at = 0; at < IDLE; at++) MPI_Recv(NULL, 0, MPI_BYTE, 0, 1 + at, comm, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_dup(MPI_COMM_WORLD, &other);
    row("nothing");
    beside_receives("wildcard receives on another communicator", other, 0);
    beside_receives("wildcard receives with other tags", MPI_COMM_WORLD, 1);
    beside_messages("unexpected messages on another communicator", other);
    beside_messages("unexpected messages with other tags", MPI_COMM_WORLD);
    return MPI_Finalize();
}
