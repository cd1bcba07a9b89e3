#include "check.h"

/* Large enough that a send has to wait for its receive. */
enum { LARGE = 1 << 18 };
static int out[LARGE], in[2 * LARGE];

#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)

static void fill(int *buffer, int count, int seed) {
    for (int i = 0; i < count; i++) buffer[i] = seed * 1000003 + i;
}

static void holds(const int *buffer, int count, int seed) {
    for (int i = 0; i < count; i++) EQUAL(buffer[i], seed * 1000003 + i);
}

static void status_is(const MPI_Status *status, int source, int tag, int count) {
    int actual;
    OK(MPI_Get_count(status, MPI_INT, &actual));
    EQUAL(status->MPI_SOURCE, source);
    EQUAL(status->MPI_TAG, tag);
    EQUAL(actual, count);
}

static void receive(int count, int tag, int seed) {
    OK(MPI_Recv(in, LARGE, MPI_INT, PREVIOUS, tag, WORLD, MPI_STATUS_IGNORE));
    holds(in, count, seed);
}

CASE(every_mode_in_every_form) {
    __typeof__(MPI_Send) *blocking[] = {MPI_Send, MPI_Ssend, MPI_Rsend, MPI_Bsend};
    __typeof__(MPI_Isend_c) *started[] = {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c};
    __typeof__(MPI_Send_init) *prepared[] = {MPI_Send_init, MPI_Ssend_init, PMPI_Rsend_init,
                                             MPI_Bsend_init};
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int tag = 0; tag < 24; tag++) {
        int mode = tag % 4, form = tag / 4 % 3, count = tag < 12 ? 1 : LARGE;
        MPI_Request receive, send = MPI_REQUEST_NULL;
        MPI_Status status = {.MPI_ERROR = 1234};
        OK(MPI_Irecv(in, LARGE, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &receive));
        OK(MPI_Barrier(WORLD));
        fill(out, count, rank + tag);
        if (form == 0) OK(blocking[mode](out, count, MPI_INT, NEXT, tag, WORLD));
        if (form == 1) OK(started[mode](out, count, MPI_INT, NEXT, tag, WORLD, &send));
        if (form == 2) OK(prepared[mode](out, count, MPI_INT, NEXT, tag, WORLD, &send));
        if (form == 2) OK(MPI_Start(&send));
        OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
        if (form == 2) OK(MPI_Request_free(&send));
        OK(MPI_Wait(&receive, &status));
        status_is(&status, PREVIOUS, tag, count);
        EQUAL(status.MPI_ERROR, 1234);
        holds(in, count, PREVIOUS + tag);
    }
}

CASE(a_synchronous_send_waits_for_its_receive) {
    MPI_Request send;
    int flag;
    OK(MPI_Issend(out, 1, MPI_INT, NEXT, 0, WORLD, &send));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Test(&send, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    receive(1, 0, 0);
    OK(MPI_Wait(&send, MPI_STATUS_IGNORE));
}

CASE(nobody_is_a_peer_of_every_call) {
    MPI_Status status[6];
    MPI_Request request;
    MPI_Message message;
    int flag;
    OK(MPI_Bsend(out, LARGE, MPI_INT, MPI_PROC_NULL, 0, WORLD));
    OK(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD));
    OK(MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &status[0]));
    OK(MPI_Irecv(in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &request));
    OK(MPI_Wait(&request, &status[1]));
    EQUAL(request, MPI_REQUEST_NULL);
    OK(MPI_Iprobe(MPI_PROC_NULL, 5, WORLD, &flag, &status[2]));
    CHECK(flag);
    OK(MPI_Mprobe(MPI_PROC_NULL, 5, WORLD, &message, &status[3]));
    EQUAL(message, MPI_MESSAGE_NO_PROC);
    OK(MPI_Mrecv(in, 1, MPI_INT, &message, &status[4]));
    EQUAL(message, MPI_MESSAGE_NULL);
    OK(MPI_Recv_init(in, 1, MPI_INT, MPI_PROC_NULL, 5, WORLD, &request));
    OK(MPI_Start(&request));
    OK(MPI_Wait(&request, &status[5]));
    OK(MPI_Request_free(&request));
    for (int i = 0; i < LENGTH(status); i++) status_is(&status[i], MPI_PROC_NULL, MPI_ANY_TAG, 0);
}

CASE(a_matched_message_is_hidden_from_others) {
    MPI_Request requests[3];
    MPI_Message message, none;
    MPI_Status status;
    int flag, small = 0;
    fill(out, LARGE, rank);
    OK(MPI_Isend(out, LARGE, MPI_INT, NEXT, 7, WORLD, &requests[0]));
    OK(MPI_Isend(&small, 1, MPI_INT, NEXT, 7, WORLD, &requests[1]));
    OK(MPI_Mprobe(MPI_ANY_SOURCE, 7, WORLD, &message, &status));
    status_is(&status, PREVIOUS, 7, LARGE);
    OK(MPI_Probe(PREVIOUS, MPI_ANY_TAG, WORLD, &status));
    status_is(&status, PREVIOUS, 7, 1);
    receive(1, 7, 0);
    OK(MPI_Improbe(PREVIOUS, 7, WORLD, &flag, &none, &status));
    CHECK(!flag);
    OK(MPI_Imrecv(in, LARGE, MPI_INT, &message, &requests[2]));
    OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
    holds(in, LARGE, PREVIOUS);
}

CASE(exchanges_shift_round_a_ring) {
    MPI_Datatype evens;
    MPI_Request request;
    MPI_Status status;
    fill(out, LARGE, rank);
    OK(MPI_Sendrecv(out, LARGE, MPI_INT, NEXT, 1, in, LARGE, MPI_INT, PREVIOUS, 1, WORLD, &status));
    holds(in, LARGE, PREVIOUS);
    OK(MPI_Isendrecv(in, LARGE, MPI_INT, NEXT, 2, out, LARGE, MPI_INT, PREVIOUS, 2, WORLD, &request));
    OK(MPI_Wait(&request, &status));
    holds(out, LARGE, (PREVIOUS + size - 1) % size);

    /* The even elements go two steps, and the odd ones stay. */
    OK(MPI_Type_vector(LARGE, 1, 2, MPI_INT, &evens));
    OK(MPI_Type_commit(&evens));
    for (int i = 0; i < 2 * LARGE; i++) in[i] = rank + i;
    OK(MPI_Sendrecv_replace(in, 1, evens, NEXT, 3, MPI_ANY_SOURCE, 3, WORLD, &status));
    status_is(&status, PREVIOUS, 3, LARGE);
    OK(MPI_Isendrecv_replace(in, 1, evens, NEXT, 4, PREVIOUS, 4, WORLD, &request));
    OK(MPI_Type_free(&evens));
    for (int flag = 0; !flag;) OK(MPI_Test(&request, &flag, &status));
    for (int i = 0; i < 2 * LARGE; i++) EQUAL(in[i] - i, i % 2 ? rank : (PREVIOUS + size - 1) % size);
    status_is(&status, PREVIOUS, 4, LARGE);
}

CASE(a_buffer_holds_what_the_standard_promises) {
    int room = 3 * (sizeof out + MPI_BSEND_OVERHEAD), returned_room;
    char *memory = malloc(room + 2), *returned;
    memory[0] = memory[room + 1] = 'g';
    FAILS(MPI_Bsend(out, 1, MPI_INT, NEXT, 0, WORLD), MPI_ERR_BUFFER);
    OK(MPI_Buffer_attach(memory + 1, room));
    FAILS(MPI_Buffer_attach(in, 1000), MPI_ERR_BUFFER);
    for (int tag = 0; tag < 3; tag++) {
        fill(out, LARGE, tag);
        OK(MPI_Bsend(out, LARGE, MPI_INT, NEXT, tag, WORLD));
    }
    FAILS(MPI_Bsend(out, LARGE, MPI_INT, NEXT, 3, WORLD), MPI_ERR_BUFFER);
    OK(MPI_Barrier(WORLD));
    for (int tag = 2; tag >= 0; tag--) receive(LARGE, tag, tag);
    OK(MPI_Buffer_detach(&returned, &returned_room));
    CHECK(returned == memory + 1 && returned_room == room);
    CHECK(memory[0] == 'g' && memory[room + 1] == 'g');
    free(memory);
}

/* Messages of many sizes pass one that stays, in a buffer with room for that one and two more. */
CASE(a_waiting_message_blocks_no_space) {
    static char memory[3 * (sizeof out + MPI_BSEND_OVERHEAD)];
    OK(MPI_Buffer_attach(memory, sizeof memory));
    fill(out, LARGE, 99);
    OK(MPI_Bsend(out, LARGE, MPI_INT, NEXT, 99, WORLD));
    for (int round = 0; round < 40; round++) {
        int count = LARGE - round * 6007 % LARGE;
        fill(out, count, round);
        OK(MPI_Bsend(out, count, MPI_INT, NEXT, round, WORLD));
        receive(count, round, round);
        OK(MPI_Barrier(WORLD));
    }
    receive(LARGE, 99, 99);
}

CASE(a_communicators_buffer_grows_and_flushes) {
    MPI_Request flush;
    void *returned;
    int flag;
    OK(MPI_Buffer_attach(in, 0));
    OK(MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0));
    for (int tag = 0; tag < 10; tag++) {
        fill(out, LARGE, tag);
        OK(MPI_Bsend(out, LARGE, MPI_INT, NEXT, tag, WORLD));
    }
    OK(MPI_Comm_iflush_buffer(WORLD, &flush));
    OK(MPI_Bsend(out, LARGE, MPI_INT, NEXT, 10, WORLD));
    OK(MPI_Test(&flush, &flag, MPI_STATUS_IGNORE));
    CHECK(!flag);
    OK(MPI_Barrier(WORLD));
    for (int tag = 0; tag < 10; tag++) receive(LARGE, tag, tag);
    OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    OK(MPI_Barrier(WORLD));
    receive(LARGE, 10, 9);
    OK(MPI_Comm_flush_buffer(WORLD));
    OK(MPI_Comm_detach_buffer(WORLD, &returned, &flag));
    CHECK(returned == MPI_BUFFER_AUTOMATIC);
}

/* The last free request goes to the send, which then waits for a receive that was refused. */
BARE_CASE(an_exchange_whose_receive_fails_takes_back_its_send) {
    static char out[1 << 20], in[1 << 20];
    MPI_Request request;
    setenv("RONDO_MAX_REQUESTS", "3", 1);
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    OK(MPI_Comm_rank(WORLD, &rank));
    MPI_Request idle[2];
    for (int i = 0; i < LENGTH(idle); i++) OK(MPI_Irecv(NULL, 0, MPI_CHAR, rank, 9, WORLD, &idle[i]));
    FAILS(MPI_Sendrecv(out, sizeof out, MPI_CHAR, 1 - rank, 0, in, sizeof in, MPI_CHAR, 1 - rank, 0,
                       WORLD, MPI_STATUS_IGNORE), MPI_ERR_NO_MEM);
    FAILS(MPI_Isendrecv(out, sizeof out, MPI_CHAR, 1 - rank, 0, in, sizeof in, MPI_CHAR, 1 - rank, 0,
                        WORLD, &request), MPI_ERR_NO_MEM);
    for (int i = 0; i < LENGTH(idle); i++) {
        OK(MPI_Cancel(&idle[i]));
        OK(MPI_Wait(&idle[i], MPI_STATUS_IGNORE));
    }
    OK(MPI_Finalize());
}
