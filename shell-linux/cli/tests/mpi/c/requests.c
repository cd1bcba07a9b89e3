#include <pthread.h>
#include <unistd.h>

#include "check.h"

#define SELF MPI_COMM_SELF

static void deliver(int tag, int count) {
    int values[2] = {tag, tag};
    OK(MPI_Send(values, count, MPI_INT, 0, tag, SELF));
}

static void is_empty(const MPI_Status *status) {
    int count;
    OK(MPI_Get_count(status, MPI_INT, &count));
    CHECK(status->MPI_SOURCE == MPI_ANY_SOURCE && status->MPI_TAG == MPI_ANY_TAG && count == 0);
}

CASE(null_and_inactive_ones_are_passed_over) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL};
    MPI_Status statuses[2];
    int x, index, flag, count, indices[2];
    OK(MPI_Recv_init(&x, 1, MPI_INT, 0, 0, SELF, &requests[1]));
    OK(MPI_Waitall(2, requests, statuses));
    is_empty(&statuses[0]), is_empty(&statuses[1]);
    OK(MPI_Waitany(2, requests, &index, statuses));
    EQUAL(index, MPI_UNDEFINED);
    OK(MPI_Testany(2, requests, &index, &flag, statuses));
    CHECK(flag && index == MPI_UNDEFINED);
    OK(MPI_Waitsome(2, requests, &count, indices, statuses));
    EQUAL(count, MPI_UNDEFINED);
    OK(MPI_Testsome(0, NULL, &count, NULL, NULL));
    EQUAL(count, MPI_UNDEFINED);
    OK(MPI_Testall(0, NULL, &flag, NULL));
    CHECK(flag);
    OK(MPI_Request_free(&requests[1]));
}

CASE(the_families_take_only_what_is_complete) {
    MPI_Request requests[5];
    MPI_Status statuses[5];
    int got[5], index, flag, count, indices[5];
    for (int i = 0; i < 5; i++) OK(MPI_Irecv(&got[i], 1, MPI_INT, 0, i, SELF, &requests[i]));
    OK(MPI_Testany(5, requests, &index, &flag, statuses));
    CHECK(!flag && index == MPI_UNDEFINED);
    OK(MPI_Testsome(5, requests, &count, indices, statuses));
    EQUAL(count, 0);

    deliver(3, 1);
    OK(MPI_Testall(5, requests, &flag, statuses));
    CHECK(!flag && requests[3] != MPI_REQUEST_NULL);
    OK(MPI_Request_get_status_any(5, requests, &index, &flag, statuses));
    CHECK(flag && index == 3 && requests[3] != MPI_REQUEST_NULL);
    OK(MPI_Waitany(5, requests, &index, statuses));
    CHECK(index == 3 && statuses[0].MPI_TAG == 3 && requests[3] == MPI_REQUEST_NULL);

    deliver(4, 1), deliver(1, 1);
    OK(MPI_Request_get_status_some(5, requests, &count, indices, statuses));
    EQUAL(count, 2);
    OK(MPI_Waitsome(5, requests, &count, indices, statuses));
    CHECK(count == 2 && indices[0] == 1 && indices[1] == 4 && statuses[1].MPI_TAG == 4);

    deliver(0, 1), deliver(2, 1);
    OK(MPI_Request_get_status_all(5, requests, &flag, statuses));
    CHECK(flag && statuses[2].MPI_TAG == 2 && requests[2] != MPI_REQUEST_NULL);
    OK(MPI_Testall(5, requests, &flag, statuses));
    for (int i = 0; i < 5; i++) CHECK(flag && got[i] == i && requests[i] == MPI_REQUEST_NULL);
}

CASE(a_failure_is_in_its_status) {
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
    int got[2];
    for (int i = 0; i < 2; i++) OK(MPI_Irecv(&got[i], 1, MPI_INT, 0, i, SELF, &requests[i]));
    deliver(0, 1), deliver(1, 2);
    EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    OK(statuses[0].MPI_ERROR);
    FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE);
}

CASE(persistent_ones_restart_and_cancel) {
    MPI_Request requests[2];
    MPI_Status status;
    int sent, got, flag;
    OK(MPI_Recv_init(&got, 1, MPI_INT, (rank + size - 1) % size, 0, WORLD, &requests[0]));
    OK(MPI_Send_init(&sent, 1, MPI_INT, (rank + 1) % size, 0, WORLD, &requests[1]));
    OK(MPI_Start(&requests[0]));
    FAILS(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    OK(MPI_Cancel(&requests[0]));
    OK(MPI_Wait(&requests[0], &status));
    OK(MPI_Test_cancelled(&status, &flag));
    CHECK(flag);
    OK(MPI_Barrier(WORLD));
    for (sent = 0; sent < 100; sent++) {
        OK(MPI_Startall(2, requests));
        OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        EQUAL(got, sent);
    }
    OK(MPI_Request_free(&requests[0]));
    OK(MPI_Request_free(&requests[1]));
}

/* Rank 0 frees sends of each kind that have not left, and goes on to finalize. */
CASE(freed_ones_still_complete) {
    static int data[1 << 18];
    MPI_Request request;
    for (int tag = 0; tag < 30; tag++) {
        data[LENGTH(data) - 1] = rank == 0 ? 7 : 0;
        if (rank == 1) {
            OK(MPI_Recv(data, LENGTH(data), MPI_INT, 0, tag, WORLD, MPI_STATUS_IGNORE));
            EQUAL(data[LENGTH(data) - 1], 7);
            continue;
        }
        if (tag % 3 == 0) OK(MPI_Isend(data, LENGTH(data), MPI_INT, 1, tag, WORLD, &request));
        if (tag % 3 == 1) OK(MPI_Send_init(data, LENGTH(data), MPI_INT, 1, tag, WORLD, &request));
        if (tag % 3 == 1) OK(MPI_Start(&request));
        if (tag % 3 == 2)
            OK(MPI_Isendrecv_replace(data, LENGTH(data), MPI_INT, 1, tag, MPI_PROC_NULL, 0, WORLD,
                                     &request));
        OK(MPI_Request_free(&request));
    }
}

static char events[16];

static int note(char event, void *code) {
    events[strlen(events)] = event;
    return code ? *(int *)code : MPI_SUCCESS;
}

static int query(void *code, MPI_Status *status) {
    status->MPI_TAG = 17;
    OK(MPI_Status_set_elements(status, MPI_INT, 3));
    return note('q', code);
}

static int release(void *code) { return note('f', code); }

static int cancel(void *code, int complete) { return note(complete ? 'C' : 'c', code); }

CASE(generalized_ones_call_back_in_order) {
    MPI_Request request, copy;
    MPI_Status status;
    int flag, count, code = MPI_ERR_DIMS;
    OK(MPI_Grequest_start(query, release, cancel, NULL, &request));
    OK(MPI_Test(&request, &flag, &status));
    OK(MPI_Cancel(&request));
    OK(MPI_Grequest_complete(request));
    OK(MPI_Cancel(&request));
    OK(MPI_Request_get_status(request, &flag, &status));
    OK(MPI_Wait(&request, &status));
    OK(MPI_Get_count(&status, MPI_INT, &count));
    CHECK(status.MPI_TAG == 17 && count == 3 && request == MPI_REQUEST_NULL);
    CHECK(strcmp(events, "cCqqf") == 0);

    OK(MPI_Grequest_start(query, release, cancel, NULL, &request));
    copy = request;
    OK(MPI_Request_free(&request));
    CHECK(strcmp(events, "cCqqf") == 0);
    OK(MPI_Grequest_complete(copy));
    CHECK(strcmp(events, "cCqqff") == 0);

    OK(MPI_Grequest_start(query, release, cancel, &code, &request));
    OK(MPI_Grequest_complete(request));
    FAILS(MPI_Wait(&request, &status), MPI_ERR_DIMS);
}

static void *complete_later(void *request) {
    usleep(50000);
    OK(MPI_Grequest_complete(*(MPI_Request *)request));
    return NULL;
}

THREADED_CASE(another_thread_ends_a_wait) {
    MPI_Request request, copy;
    pthread_t thread;
    int index;
    OK(MPI_Grequest_start(query, release, cancel, NULL, &request));
    copy = request;
    pthread_create(&thread, NULL, complete_later, &copy);
    OK(MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE));
    pthread_join(thread, NULL);
    CHECK(index == 0 && strcmp(events, "qf") == 0);
}
