/* Type signatures under check_types. Each rank sends to the next in a ring. */
#include "check.h"

#define IGNORE MPI_STATUS_IGNORE
#define NEXT ((rank + 1) % size)
#define PREVIOUS ((rank + size - 1) % size)
enum { MOST = 100000, TAG = 7 };

static long out[MOST], in[MOST];

CASE(ints_as_doubles) {
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
    if (rank == 0) OK(MPI_Send(out, 3, MPI_INT, 1, TAG, WORLD));
    if (rank == 1) OK(MPI_Recv(in, 3, MPI_DOUBLE, 0, TAG, WORLD, IGNORE));
}

CASE(a_child_sends_ints_as_doubles) {
    char *arguments[] = {(char *)__func__, NULL}, *file = realpath("/proc/self/exe", NULL);
    MPI_Comm inter;
    OK(MPI_Comm_get_parent(&inter));
    if (inter != MPI_COMM_NULL) return OK(MPI_Send(out, 3, MPI_INT, 0, TAG, inter));
    OK(MPI_Comm_spawn(file, arguments, 1, MPI_INFO_NULL, 0, WORLD, &inter, MPI_ERRCODES_IGNORE));
    OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_ARE_FATAL));
    OK(MPI_Recv(in, 3, MPI_DOUBLE, 0, TAG, inter, IGNORE));
}

enum { STANDARD, SYNCHRONOUS, BUFFERED, PERSISTENT, PERSISTENT_BUFFERED, SENDS };
enum { BLOCKING, WILD, TESTED, ALL, RESTARTED, MATCHED, MATCHED_LATER, RECEIVES };

static MPI_Request start_send(int how, int count) {
    MPI_Request send;
    int (*calls[])(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *) = {
        MPI_Isend, MPI_Issend, MPI_Ibsend, MPI_Rsend_init, MPI_Bsend_init};
    OK(calls[how](out, count, MPI_INT, NEXT, TAG, WORLD, &send));
    if (how >= PERSISTENT) OK(MPI_Start(&send));
    return send;
}

static int receive(int how, int count, MPI_Datatype type, MPI_Status *status) {
    MPI_Request request;
    MPI_Message message;
    int code, done = 0;
    if (how == BLOCKING) return MPI_Recv(in, count, type, PREVIOUS, TAG, WORLD, status);
    if (how == WILD) return MPI_Recv(in, count, type, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, status);
    if (how >= MATCHED) OK(MPI_Mprobe(PREVIOUS, TAG, WORLD, &message, IGNORE));
    if (how == MATCHED) return MPI_Mrecv(in, count, type, &message, status);
    if (how == MATCHED_LATER) OK(MPI_Imrecv(in, count, type, &message, &request));
    if (how == TESTED || how == ALL) OK(MPI_Irecv(in, count, type, PREVIOUS, TAG, WORLD, &request));
    if (how == RESTARTED) OK(MPI_Recv_init(in, count, type, PREVIOUS, TAG, WORLD, &request));
    if (how == RESTARTED) OK(MPI_Start(&request));
    if (how == ALL) {
        code = MPI_Waitall(1, &request, status);
        FAILS(code, type == MPI_INT ? MPI_SUCCESS : MPI_ERR_IN_STATUS);
        code = status->MPI_ERROR;
    } else if (how == TESTED) {
        while ((code = MPI_Test(&request, &done, status)) == MPI_SUCCESS && !done) {}
    } else {
        code = MPI_Wait(&request, status);
    }
    if (how == RESTARTED) OK(MPI_Request_free(&request));
    CHECK(request == MPI_REQUEST_NULL);
    return code;
}

static void exchanges(int count, MPI_Datatype type, int class) {
    MPI_Request requests[2];
    FAILS(MPI_Sendrecv(out, count, MPI_INT, NEXT, TAG, in, count, type, PREVIOUS, TAG, WORLD, IGNORE), class);
    OK(MPI_Isendrecv(out, count, MPI_INT, NEXT, TAG, in, count, type, PREVIOUS, TAG, WORLD, requests));
    FAILS(MPI_Wait(requests, IGNORE), class);

    /* Both halves of a replacement are compared. */
    requests[0] = start_send(STANDARD, count);
    OK(MPI_Irecv(in + MOST / 2, count, MPI_INT, PREVIOUS, TAG + 1, WORLD, &requests[1]));
    FAILS(MPI_Sendrecv_replace(in, count, type, NEXT, TAG + 1, PREVIOUS, TAG, WORLD, IGNORE), class);
    FAILS(MPI_Wait(&requests[1], IGNORE), class);
    OK(MPI_Wait(&requests[0], IGNORE));

    OK(MPI_Psend_init(out, 2, count / 2, MPI_INT, NEXT, TAG, WORLD, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Precv_init(in, 1, count, type, PREVIOUS, TAG, WORLD, MPI_INFO_NULL, &requests[1]));
    OK(MPI_Startall(2, requests));
    OK(MPI_Pready_range(0, 1, requests[0]));
    FAILS(MPI_Wait(&requests[1], IGNORE), class);
    OK(MPI_Wait(&requests[0], IGNORE));
    for (int end = 0; end < 2; end++) OK(MPI_Request_free(&requests[end]));
}

/* The bytes arrive all the same. A barrier lets the message come before its receive. */
CASE(every_call_is_compared) {
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int variant = 0; variant < 8; variant++) {
        MPI_Datatype type = variant & 1 ? MPI_FLOAT : MPI_INT;
        int class = variant & 1 ? MPI_ERR_TYPE : MPI_SUCCESS, count = variant & 2 ? MOST : 2, got;
        for (int way = 0; way < SENDS * RECEIVES; way++) {
            MPI_Status status;
            out[count / 2 - 1] = way + 1;
            MPI_Request send = start_send(way % SENDS, count);
            if (variant & 4) OK(MPI_Barrier(WORLD));
            FAILS(receive(way / SENDS, count + 1, type, &status), class);
            OK(MPI_Get_count(&status, type, &got));
            CHECK(got == count && status.MPI_SOURCE == PREVIOUS && in[count / 2 - 1] == way + 1);
            OK(MPI_Wait(&send, IGNORE));
            if (send != MPI_REQUEST_NULL) OK(MPI_Request_free(&send));
        }
        exchanges(count, type, class);
    }
}

static MPI_Datatype committed(MPI_Datatype type) {
    OK(MPI_Type_commit(&type));
    return type;
}

/* The fields lie 64 bytes apart. */
static MPI_Datatype record(int first_count, MPI_Datatype first, int second_count, MPI_Datatype second) {
    MPI_Datatype type, types[] = {first, second};
    OK(MPI_Type_create_struct(2, (int[]){first_count, second_count}, (MPI_Aint[]){0, 64}, types, &type));
    return committed(type);
}

/* Sends directly and from a buffer. With `words`, that must fail with them in its sentence. */
static void sends(int sent, MPI_Datatype from, int room, MPI_Datatype into, const char *words) {
    for (int is_buffered = 0; is_buffered < 2; is_buffered++) {
        char sentence[MPI_MAX_ERROR_STRING];
        MPI_Request request;
        int code, length;
        OK(MPI_Irecv(in, room, into, PREVIOUS, TAG, WORLD, &request));
        OK((is_buffered ? MPI_Bsend : MPI_Send)(out, sent, from, NEXT, TAG, WORLD));
        code = MPI_Wait(&request, IGNORE);
        OK(MPI_Error_string(code, sentence, &length));
        if (words && !strstr(sentence, words)) fprintf(stderr, "%s: %s\n", words, sentence);
        CHECK(!words || strstr(sentence, words));
        FAILS(code, !words ? MPI_SUCCESS : strstr(words, "cut") ? MPI_ERR_TRUNCATE : MPI_ERR_TYPE);
    }
}

CASE(signatures_follow_the_standard) {
    MPI_Datatype mixed = record(1, MPI_DOUBLE, 1, MPI_INT), strided, packed;
    OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    OK(MPI_Type_vector(3, 2, 5, MPI_INT, &strided));
    OK(MPI_Type_contiguous(12, MPI_PACKED, &packed));
    strided = committed(strided);

    sends(2, strided, 12, MPI_INT, NULL);
    sends(7, MPI_INT, 2, strided, NULL);
    sends(3, MPI_2INT, 1, strided, NULL);
    sends(5, MPI_DOUBLE_INT, 9, mixed, NULL);
    sends(1, MPI_DOUBLE, 1, mixed, NULL);
    sends(1, record(1, MPI_DOUBLE, 1, record(1, MPI_INT, 1, MPI_DOUBLE)), 2, mixed, NULL);
    sends(2, MPI_SHORT_INT, 2, record(1, MPI_SHORT, 1, MPI_INT), NULL);
    sends(0, MPI_DOUBLE, 1, MPI_INT, NULL);
    sends(4, record(0, MPI_DOUBLE, 0, MPI_CHAR), 0, MPI_INT, NULL);
    sends(24, MPI_PACKED, 2, mixed, NULL);
    sends(2, mixed, 30, MPI_PACKED, NULL);
    sends(2, committed(packed), 3, MPI_DOUBLE, NULL);
    sends(3, MPI_INT32_T, 3, MPI_INT, NULL);
    sends(3, MPI_LONG_LONG, 3, MPI_LONG, NULL);

    sends(2, strided, 12, MPI_UNSIGNED, "sent 12 MPI_INT with tag 7");
    sends(3, MPI_INT, 12, MPI_BYTE, "receives 12 MPI_BYTE");
    sends(12, MPI_BYTE, 3, MPI_INT, "sent 12 MPI_BYTE");
    sends(1, MPI_FLOAT, 1, MPI_DOUBLE, "sent 1 MPI_FLOAT");
    sends(2, MPI_DOUBLE, 1, MPI_C_DOUBLE_COMPLEX, "receives 1 MPI_C_DOUBLE_COMPLEX");
    sends(2, mixed, 2, record(1, MPI_INT, 1, MPI_DOUBLE), "sent 2 x {1 MPI_DOUBLE, 1 MPI_INT}");
    sends(2, MPI_DOUBLE, 2, mixed, "receives 2 x {1 MPI_DOUBLE, 1 MPI_INT}");
    sends(3, MPI_DOUBLE, 3, MPI_INT, "cut to fit");
}
