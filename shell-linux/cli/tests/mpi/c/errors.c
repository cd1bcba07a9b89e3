#include "check.h"

static void says(int code, const char *words) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    OK(MPI_Error_string(code, text, &length));
    EQUAL(length, strlen(text));
    if (!strstr(text, words)) fprintf(stderr, "\"%s\" lacks \"%s\"\n", text, words);
    CHECK(strstr(text, words));
}

CASE(bad_arguments_have_their_classes) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Datatype uncommitted;
    MPI_Status status;
    int x = 0;
    OK(MPI_Type_contiguous(1, MPI_INT, &uncommitted));
    FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Send(&x, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Send(&x, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Send(&x, 1, uncommitted, 0, 0, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Send(&x, 1, MPI_INT, size, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(&x, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK);
    FAILS(MPI_Send(&x, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG);
    FAILS(MPI_Send(&x, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Send_init(&x, 1, MPI_INT, size, 0, WORLD, &request), MPI_ERR_RANK);
    FAILS(MPI_Isend(&x, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Recv(&x, 1, MPI_INT, -7, 0, WORLD, &status), MPI_ERR_RANK);
    FAILS(MPI_Recv(&x, 1, MPI_INT, 0, -7, WORLD, &status), MPI_ERR_TAG);
    FAILS(MPI_Probe(size, 0, WORLD, &status), MPI_ERR_RANK);
    FAILS(MPI_Mrecv(&x, 1, MPI_INT, &message, &status), MPI_ERR_REQUEST);
    FAILS(MPI_Waitall(-1, &request, &status), MPI_ERR_COUNT);
    FAILS(MPI_Start(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Cancel(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Request_free(&request), MPI_ERR_REQUEST);
    FAILS(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG);
    FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER);
    OK(MPI_Type_free(&uncommitted));
}

CASE(random_handles_are_refused) {
    unsigned bits = 1;
    for (int i = 0, x; i < 20000; i++) {
        bits = bits * 1664525 + 1013904223;
        MPI_Request request = (MPI_Request)(long)bits;
        MPI_Message message = (MPI_Message)(long)bits;
        FAILS(MPI_Send(&x, 1, MPI_INT, 0, 0, (MPI_Comm)(long)bits), MPI_ERR_COMM);
        FAILS(MPI_Send(&x, 1, (MPI_Datatype)(long)bits, 0, 0, WORLD), MPI_ERR_TYPE);
        FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Mrecv(&x, 1, MPI_INT, &message, MPI_STATUS_IGNORE), MPI_ERR_REQUEST);
        FAILS(MPI_Comm_set_errhandler(WORLD, (MPI_Errhandler)(long)bits), MPI_ERR_ERRHANDLER);
    }
}

CASE(a_sentence_names_the_call_and_the_value) {
    MPI_Request request;
    int x = 0, first = MPI_Ssend(&x, 1, MPI_INT, 77, 0, WORLD);
    says(MPI_Send_c(&x, -3, MPI_INT, 0, 0, WORLD), "MPI_Send: count is -3");
    says(MPI_Send_c(&x, 1LL << 62, MPI_INT, 0, 0, WORLD), "MPI_ERR_COUNT");
    says(MPI_Irecv(&x, 1, MPI_INT, 0, 0, MPI_COMM_NULL, &request), "MPI_Irecv: comm is MPI_COMM_NULL");
    says(first, "MPI_Ssend: dest is 77");
    says(MPI_ERR_TRUNCATE, "longer than the buffer");
#ifdef MPIX_BFLOAT16 /* Only MPICH's ABI has its extensions. */
    int code = MPIX_Comm_revoke(WORLD);
    FAILS(code, MPI_ERR_UNSUPPORTED_OPERATION);
    says(code, "MPIX_Comm_revoke");
#endif
}

static int calls, last_class;
static MPI_Comm last_comm;

static void note(MPI_Comm *comm, int *code, ...) {
    calls++;
    last_comm = *comm;
    OK(MPI_Error_class(*code, &last_class));
    OK(MPI_Comm_size(*comm, &size));
}

CASE(a_handler_outlives_its_handle) {
    MPI_Errhandler handler, again;
    OK(MPI_Comm_create_errhandler(note, &handler));
    OK(MPI_Comm_set_errhandler(WORLD, handler));
    OK(MPI_Comm_get_errhandler(WORLD, &again));
    EQUAL(again, handler);
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Errhandler_free(&again));
    FAILS(MPI_Send(NULL, 0, MPI_INT, 0, -5, WORLD), MPI_ERR_TAG);
    CHECK(calls == 1 && last_comm == WORLD && last_class == MPI_ERR_TAG);
    OK(MPI_Comm_call_errhandler(WORLD, MPI_ERR_OTHER));
    CHECK(calls == 2 && last_class == MPI_ERR_OTHER);
    OK(MPI_Comm_get_errhandler(MPI_COMM_SELF, &again));
    EQUAL(again, MPI_ERRORS_RETURN);
    OK(MPI_Errhandler_free(&again));
    EQUAL(again, MPI_ERRHANDLER_NULL);
}

CASE(a_requests_error_goes_to_its_communicator) {
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_Comm comm;
    int sent[2] = {0}, got;
    OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    OK(MPI_Comm_create_errhandler(note, &handler));
    OK(MPI_Comm_set_errhandler(comm, handler));
    OK(MPI_Irecv(&got, 1, MPI_INT, 0, 0, comm, &request));
    OK(MPI_Send(sent, 2, MPI_INT, 0, 0, comm));
    FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE);
    CHECK(calls == 1 && last_comm == comm);
    OK(MPI_Errhandler_free(&handler));
    OK(MPI_Comm_free(&comm));
}

/* Programs from before MPI 4 set a handler on MPI_COMM_WORLD alone. */
BARE_CASE(errors_with_no_communicator_reach_the_world) {
    MPI_Comm earlier;
    int length;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_dup(WORLD, &earlier));
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    FAILS(MPI_Type_size(MPI_DATATYPE_NULL, &length), MPI_ERR_TYPE);
    FAILS(MPI_Comm_size(earlier, NULL), MPI_ERR_ARG);
    OK(MPI_Finalize());
}

CASE(a_program_adds_its_own_codes) {
    int class, code, found;
    OK(MPI_Add_error_class(&class));
    OK(MPI_Add_error_code(class, &code));
    CHECK(class > MPI_ERR_LASTCODE && code != class);
    OK(MPI_Error_class(code, &found));
    EQUAL(found, class);
    OK(MPI_Add_error_string(code, "the reactor is on fire"));
    says(code, "the reactor is on fire");
    FAILS(MPI_Add_error_string(MPI_ERR_TAG, "mine now"), MPI_ERR_ARG);
    FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG);
    OK(MPI_Remove_error_string(code));
    OK(MPI_Remove_error_code(code));
    OK(MPI_Remove_error_class(class));
    FAILS(MPI_Error_class(code, &found), MPI_ERR_ARG);
}

BARE_CASE(sends_to_rank_9) {
    MPI_Init(NULL, NULL);
    MPI_Send(NULL, 0, MPI_INT, 9, 0, WORLD);
}

#ifdef MPIX_BFLOAT16 /* Only MPICH's ABI has its extensions. */
BARE_CASE(revokes_the_world) {
    MPI_Init(NULL, NULL);
    MPIX_Comm_revoke(WORLD);
}

CASE(goes_on_after_unsupported_calls) {
    for (int i = 0; i < 3; i++) {
        FAILS(MPIX_Comm_revoke(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
        FAILS(MPIX_Comm_failure_ack(WORLD), MPI_ERR_UNSUPPORTED_OPERATION);
    }
}
#endif
