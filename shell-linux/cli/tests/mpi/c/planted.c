/* Programs with known delays, for `rondo profile` to find. The tests look lines up by their comments. */
#include <signal.h>
#include <unistd.h>

#include "check.h"

#define ROUNDS for (int round = 0; round < 4; round++)
#define NO_STATUS MPI_STATUS_IGNORE

static char out[1 << 20], in[1 << 20];

/* Sleeping takes the same time however busy the machine is. */
static void work(int milliseconds) { usleep(1000 * milliseconds); }

/* Ranks leave MPI_Init at different times. */
static void start_together(void) {
    OK(MPI_Pcontrol(0));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Pcontrol(1));
}

CASE(a_late_rank) {
    double sum = 0;
    start_together();
    ROUNDS {
        OK(MPI_Barrier(WORLD)); /* before the late rank's work */
        if (rank == 5) work(100);
        OK(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD)); /* late arrival */
    }
}

/* Rank 1 is late, and rank 2 only passes its message on. */
CASE(a_late_sender) {
    MPI_Request requests[2];
    start_together();
    ROUNDS {
        if (rank == 0) {
            OK(MPI_Irecv(in, 8, MPI_BYTE, 3, 0, WORLD, &requests[0]));
            OK(MPI_Irecv(in + 8, 4096, MPI_BYTE, MPI_ANY_SOURCE, 1, WORLD, &requests[1]));
            OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)); /* waits for a sender */
        } else if (rank == 1) {
            work(100);
            OK(MPI_Send(out, 8, MPI_BYTE, 2, 0, WORLD)); /* late send */
        } else if (rank == 2) {
            OK(MPI_Recv(in, 8, MPI_BYTE, 1, 0, WORLD, NO_STATUS));
            OK(MPI_Send(out, 1000, MPI_BYTE, 0, 1, WORLD));
        } else {
            OK(MPI_Send(out, 8, MPI_BYTE, 0, 0, WORLD));
        }
    }
}

CASE(a_late_receiver) {
    start_together();
    ROUNDS if (rank == 0) {
        OK(MPI_Send(out, sizeof out, MPI_BYTE, 1, 0, WORLD)); /* waits for a receiver */
    } else {
        work(100);
        OK(MPI_Recv(in, sizeof in, MPI_BYTE, 0, 0, WORLD, NO_STATUS)); /* late receive */
    }
}

static void iterate(int milliseconds) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    start_together();
    ROUNDS {
        work(20);
        OK(MPI_Sendrecv(out, 64, MPI_BYTE, next, 0, in, 64, MPI_BYTE, previous, 0, WORLD, NO_STATUS));
        work(milliseconds);
        OK(MPI_Barrier(WORLD)); /* after the uneven work */
    }
}

CASE(an_imbalance) { iterate(rank == 2 ? 120 : 20); }

CASE(a_balance) { iterate(120); }

/* Each rank is late once, so all wait alike. */
CASE(turns) {
    start_together();
    for (int turn = 0; turn < size; turn++) {
        if (turn == rank) work(100);
        OK(MPI_Barrier(WORLD));
    }
}

CASE(sizes_and_communicators) {
    MPI_Comm comms[2] = {WORLD};
    MPI_Request request;
    OK(MPI_Comm_dup(WORLD, &comms[1]));
    OK(MPI_Comm_set_name(comms[1], "<b>\"twin\"\033"));
    for (int round = 0; round < 5; round++) {
        OK(MPI_Barrier(comms[round % 2])); /* two communicators */
    }
    if (rank == 0) OK(MPI_Isend(out, 24, MPI_BYTE, 1, 0, WORLD, &request));
    else OK(MPI_Irecv(in, 5000, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, &request));
    OK(MPI_Wait(&request, NO_STATUS)); /* completes a message */
    OK(MPI_Ibcast(in, 700, MPI_BYTE, 0, comms[1], &request));
    OK(MPI_Wait(&request, NO_STATUS)); /* completes a collective */
    int counts[] = {100, 300}, places[] = {0, 100}, own[] = {counts[rank], counts[rank]};
    OK(MPI_Gatherv(out, counts[rank], MPI_BYTE, in, counts, places, MPI_BYTE, 0, WORLD));
    OK(MPI_Allgatherv(out, counts[rank], MPI_BYTE, in, counts, places, MPI_BYTE, WORLD));
    OK(MPI_Alltoallv(out, counts, places, MPI_BYTE, in, own, (int[]){0, 300}, MPI_BYTE, WORLD));
}

static void hint(const char *key, const char *name) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, name));
    OK(MPI_Comm_set_info(MPI_COMM_SELF, info));
    OK(MPI_Info_free(&info));
}

CASE(named_regions) {
    hint("rondo_begin_region", "solve");
    hint("rondo_begin_region", "halo");
    OK(MPI_Barrier(WORLD));
    hint("rondo_end_region", "halo");
    hint("rondo_end_region", "never begun");
    OK(MPI_Bcast(in, 1, MPI_BYTE, 0, WORLD));
    hint("rondo_end_region", "solve");
}

/* Two messages of one tag are completed in the other order, after one that is not recorded. */
CASE(arrows) {
    MPI_Request requests[2];
    OK(MPI_Pcontrol(0));
    if (rank == 0) OK(MPI_Send(out, 1, MPI_BYTE, 1, 0, WORLD));
    else OK(MPI_Recv(in, 1, MPI_BYTE, 0, 0, WORLD, NO_STATUS));
    OK(MPI_Pcontrol(1));
    if (rank == 0) {
        work(100);
        for (int bytes = 2; bytes <= 3; bytes++) OK(MPI_Send(out, bytes, MPI_BYTE, 1, 0, WORLD));
        OK(MPI_Recv(in, 4, MPI_BYTE, 1, 0, WORLD, NO_STATUS));
    } else {
        for (int at = 0; at < 2; at++) OK(MPI_Irecv(in + 8 * at, 8, MPI_BYTE, 0, 0, WORLD, &requests[at]));
        for (int at = 1; at >= 0; at--) OK(MPI_Wait(&requests[at], NO_STATUS));
        OK(MPI_Send(out, 4, MPI_BYTE, 0, 0, WORLD));
    }
}

CASE(a_deadlock) {
    OK(MPI_Barrier(WORLD));
    OK(MPI_Recv(in, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, NO_STATUS)); /* never ends */
}

THREADED_CASE(a_deadlock_with_threads) { a_deadlock(); }

/* Once both ranks are where they stay, rank 1 sends the launcher the signal in SIGNAL, if any. */
CASE(a_hang) {
    OK(MPI_Barrier(WORLD));
    if (rank == 0) OK(MPI_Ssend(out, 1, MPI_BYTE, 1, 0, WORLD)); /* hangs */
    while (PMPI_Iprobe(0, 0, WORLD, &size, NO_STATUS), !size) {} /* the last probe */
    if (getenv("SIGNAL")) kill(getppid(), atoi(getenv("SIGNAL")));
    for (;;) pause();
}

static void say_goodbye(int signal) { _exit(write(2, "goodbye\n", 8) < signal); }

BARE_CASE(a_handler_of_its_own) {
    signal(SIGTERM, say_goodbye);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Barrier(WORLD));
    raise(SIGTERM);
}

CASE(an_exit) {
    OK(MPI_Barrier(WORLD));
    exit(3);
}

CASE(an_abort) {
    OK(MPI_Barrier(WORLD));
    MPI_Abort(WORLD, 4);
}
