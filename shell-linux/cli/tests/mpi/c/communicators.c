#include <pthread.h>

#include "check.h"

/* The peers of `comm` are the world ranks that `digits` spells, in that order. This frees it. */
static void reaches(MPI_Comm comm, const char *digits) {
    char found[16] = "", own = '0' + rank;
    OK(MPI_Allgather(&own, 1, MPI_CHAR, found, 1, MPI_CHAR, comm));
    if (strcmp(found, digits) != 0) fprintf(stderr, "found %s, not %s\n", found, digits);
    CHECK(strcmp(found, digits) == 0);
    OK(MPI_Comm_free(&comm));
    EQUAL(comm, MPI_COMM_NULL);
}

static MPI_Group group_of(const char *digits) {
    MPI_Group all, group;
    int ranks[10], count = strlen(digits);
    for (int i = 0; i < count; i++) ranks[i] = digits[i] - '0';
    OK(MPI_Comm_group(WORLD, &all));
    OK(MPI_Group_incl(all, count, ranks, &group));
    OK(MPI_Group_free(&all));
    return group;
}

static int compared(MPI_Comm a, MPI_Comm b) {
    int result;
    OK(MPI_Comm_compare(a, b, &result));
    return result;
}

/* Between the even ranks and the odd ones. */
static MPI_Comm parities(void) {
    MPI_Comm half, inter;
    OK(MPI_Comm_split(WORLD, rank % 2, 0, &half));
    OK(MPI_Intercomm_create(half, 0, rank < 2 ? WORLD : MPI_COMM_NULL, 1 - rank % 2, 7, &inter));
    OK(MPI_Comm_free(&half));
    return inter;
}

CASE(a_split_orders_by_key_and_then_by_rank) {
    const int colors[] = {9, MPI_UNDEFINED, 9, 2147483647, 9}, keys[] = {5, 0, -2147483647, 0, 5};
    MPI_Comm part;
    OK(MPI_Comm_split(WORLD, colors[rank], keys[rank], &part));
    if (rank == 1) EQUAL(part, MPI_COMM_NULL);
    else reaches(part, rank == 3 ? "3" : "204");
    OK(MPI_Comm_split_type(WORLD, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, -rank,
                           MPI_INFO_NULL, &part));
    if (rank == 0) EQUAL(part, MPI_COMM_NULL);
    else reaches(part, "4321");

    OK(MPI_Comm_split(WORLD, 0, -rank, &part));
    EQUAL(compared(WORLD, part), MPI_SIMILAR);
    EQUAL(compared(part, part), MPI_IDENT);
    EQUAL(compared(part, MPI_COMM_SELF), MPI_UNEQUAL);
}

CASE(groups_become_communicators) {
    const char *mine = rank == 2 ? "" : rank % 2 ? "13" : "40";
    MPI_Comm made[3];
    OK(MPI_Comm_create(WORLD, group_of(mine), &made[0]));
    OK(MPI_Comm_create_from_group(group_of(mine), "a label", MPI_INFO_NULL, MPI_ERRORS_RETURN,
                                  &made[1]));
    /* The tag of a constructor is not that of a message. */
    MPI_Request bystander;
    int done;
    OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 5, WORLD, &bystander));
    OK(MPI_Comm_create_group(WORLD, group_of(mine), 5, &made[2]));
    for (int i = 0; i < LENGTH(made); i++)
        if (rank == 2) EQUAL(made[i], MPI_COMM_NULL);
        else reaches(made[i], mine);
    OK(MPI_Test(&bystander, &done, MPI_STATUS_IGNORE));
    CHECK(!done);
    OK(MPI_Cancel(&bystander));
    OK(MPI_Wait(&bystander, MPI_STATUS_IGNORE));
}

/* Each rank starts its duplicates only after the rank above has started its own. */
CASE(idup_waits_for_nobody) {
    MPI_Comm parent, copies[3];
    MPI_Request requests[4];
    int sum;
    OK(MPI_Comm_dup(WORLD, &parent));
    if (rank < size - 1) OK(MPI_Recv(NULL, 0, MPI_INT, rank + 1, 0, WORLD, MPI_STATUS_IGNORE));
    OK(MPI_Comm_idup(parent, &copies[0], &requests[0]));
    OK(MPI_Iallreduce(&size, &sum, 1, MPI_INT, MPI_SUM, parent, &requests[3]));
    OK(MPI_Comm_idup(parent, &copies[1], &requests[1]));
    OK(MPI_Comm_idup_with_info(parent, MPI_INFO_NULL, &copies[2], &requests[2]));
    OK(MPI_Comm_free(&parent));
    if (rank > 0) OK(MPI_Ssend(NULL, 0, MPI_INT, rank - 1, 0, WORLD));
    OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    EQUAL(sum, size * size);

    const int numbers[] = {0, 1, 2};
    for (int i = 0; i < 3; i++)
        OK(MPI_Isend(&numbers[i], 1, MPI_INT, (rank + 1) % size, 0, copies[i], &requests[i]));
    for (int i = 2, got; i >= 0; i--) {
        OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, copies[i], MPI_STATUS_IGNORE));
        EQUAL(got, i);
        EQUAL(compared(WORLD, copies[i]), MPI_CONGRUENT);
    }
    OK(MPI_Waitall(3, requests, MPI_STATUSES_IGNORE));
}

CASE(a_message_on_a_freed_communicator_is_never_seen) {
    for (int round = 0, got, more; round < 40; round++) {
        MPI_Comm comm;
        int stale = -1;
        OK(MPI_Comm_dup(WORLD, &comm));
        OK(MPI_Send(&round, 1, MPI_INT, (rank + 1) % size, 3, comm));
        OK(MPI_Send(&stale, 1, MPI_INT, (rank + 1) % size, 3, comm));
        OK(MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, MPI_STATUS_IGNORE));
        EQUAL(got, round);
        OK(MPI_Comm_free(&comm));
        OK(MPI_Barrier(WORLD));
        OK(MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &more, MPI_STATUS_IGNORE));
        CHECK(!more);
    }
}

CASE(requests_outlive_their_communicator) {
    static int out[1 << 18], in[1 << 18];
    MPI_Request requests[3];
    MPI_Status statuses[3];
    MPI_Comm comm;
    int own, largest;
    OK(MPI_Comm_split(WORLD, 0, -rank, &comm));
    OK(MPI_Comm_rank(comm, &own));
    out[LENGTH(out) - 1] = own;
    OK(MPI_Recv_init(in, LENGTH(in), MPI_INT, MPI_ANY_SOURCE, 0, comm, &requests[0]));
    OK(MPI_Isend(out, LENGTH(out), MPI_INT, (own + 1) % size, 0, comm, &requests[1]));
    OK(MPI_Iallreduce(&own, &largest, 1, MPI_INT, MPI_MAX, comm, &requests[2]));
    OK(MPI_Comm_free(&comm));
    OK(MPI_Start(&requests[0]));
    OK(MPI_Waitall(3, requests, statuses));
    EQUAL(statuses[0].MPI_SOURCE, (own + size - 1) % size);
    EQUAL(in[LENGTH(in) - 1], statuses[0].MPI_SOURCE);
    EQUAL(largest, size - 1);
    OK(MPI_Request_free(&requests[0]));
}

/* MPICH has room for about 2,000, and Open MPI for 65,535. */
CASE(there_may_be_100_000_at_once) {
    static MPI_Comm many[100000];
    for (int i = 0; i < LENGTH(many); i++) OK(MPI_Comm_dup(WORLD, &many[i]));
    OK(MPI_Barrier(many[LENGTH(many) - 1]));
    for (int i = 0; i < LENGTH(many); i++) OK(MPI_Comm_free(&many[i]));
}

CASE(intercommunicators_split_and_merge) {
    const int odd = rank % 2;
    MPI_Comm inter = parities(), made;
    MPI_Request request;
    int count;
    OK(MPI_Comm_remote_size(inter, &count));
    EQUAL(count, odd ? 3 : 2);
    OK(MPI_Comm_idup(inter, &made, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    EQUAL(compared(inter, made), MPI_CONGRUENT);
    reaches(made, odd ? "024" : "13");

    OK(MPI_Intercomm_merge(inter, !odd, &made));
    reaches(made, "13024");
    OK(MPI_Intercomm_merge(inter, 1, &made));
    reaches(made, "02413");

    /* No odd rank has the colour of rank 4. */
    OK(MPI_Comm_split(inter, rank == 4, -rank, &made));
    if (rank == 4) EQUAL(made, MPI_COMM_NULL);
    else reaches(made, odd ? "20" : "31");
    OK(MPI_Comm_create(inter, group_of(odd ? "3" : "40"), &made));
    if (rank == 1 || rank == 2) EQUAL(made, MPI_COMM_NULL);
    else reaches(made, odd ? "40" : "3");

    const char *sides[] = {"420", "13"};
    OK(MPI_Intercomm_create_from_groups(group_of(sides[odd]), 0, group_of(sides[!odd]), 0, "",
                                        MPI_INFO_NULL, MPI_ERRORS_RETURN, &made));
    reaches(made, sides[!odd]);
}

CASE(only_the_error_handler_is_inherited) {
    char text[MPI_MAX_INFO_VAL + 1];
    MPI_Comm comm, copy;
    MPI_Info info;
    int length, flag;
    OK(MPI_Comm_get_name(WORLD, text, &length));
    CHECK(strcmp(text, "MPI_COMM_WORLD") == 0 && length == 14);
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "mpi_assert_no_any_tag", "true"));
    OK(MPI_Comm_dup_with_info(WORLD, info, &comm));
    OK(MPI_Comm_set_name(comm, " left and right  "));
    OK(MPI_Comm_dup(comm, &copy));
    for (int copied = 0; copied < 2; copied++) {
        OK(MPI_Comm_get_name(copied ? copy : comm, text, &length));
        CHECK(strcmp(text, copied ? "" : " left and right") == 0);
        OK(MPI_Comm_get_info(copied ? copy : comm, &info));
        OK(MPI_Info_get(info, "mpi_assert_no_any_tag", MPI_MAX_INFO_VAL, text, &flag));
        CHECK(flag && strcmp(text, copied ? "false" : "true") == 0);
    }
    MPI_Errhandler handler;
    OK(MPI_Comm_get_errhandler(copy, &handler));
    EQUAL(handler, MPI_ERRORS_RETURN);
}

CASE(bad_constructors_leave_null) {
    MPI_Comm inter = parities(), made = WORLD, predefined = WORLD;
    int count;
    FAILS(MPI_Comm_split(WORLD, -5, 0, &made), MPI_ERR_ARG);
    EQUAL(made, MPI_COMM_NULL);
    FAILS(MPI_Comm_split_type(WORLD, 77, 0, MPI_INFO_NULL, &made), MPI_ERR_ARG);
    FAILS(MPI_Comm_create(MPI_COMM_SELF, group_of("01"), &made), MPI_ERR_GROUP);
    FAILS(MPI_Comm_create_group(WORLD, group_of("01"), MPI_ANY_TAG, &made), MPI_ERR_TAG);
    FAILS(MPI_Comm_create_group(inter, group_of("0"), 0, &made), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_create(WORLD, size, WORLD, 0, 0, &made), MPI_ERR_RANK);
    FAILS(MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, rank, 0, &made), MPI_ERR_COMM);
    FAILS(MPI_Intercomm_merge(WORLD, 0, &made), MPI_ERR_COMM);
    FAILS(MPI_Comm_remote_size(WORLD, &count), MPI_ERR_COMM);
    FAILS(MPI_Comm_free(&predefined), MPI_ERR_COMM);
    FAILS(MPI_Comm_free(&made), MPI_ERR_COMM);
    /* The ranks that a leader leads hear that it has failed. */
    CHECK(MPI_Intercomm_create(WORLD, 0, MPI_COMM_NULL, 0, 0, &made) != MPI_SUCCESS);
}

static MPI_Comm parents[3];

static void *construct(void *argument) {
    int thread = (long)argument;
    for (int round = 0, sum; round < 30; round++) {
        MPI_Comm made;
        if (round % 2) OK(MPI_Comm_create_group(WORLD, group_of("201"), thread, &made));
        else OK(MPI_Comm_split(parents[thread], 0, -rank, &made));
        OK(MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, made));
        EQUAL(sum, size * thread);
        reaches(made, round % 2 ? "201" : "210");
    }
    return NULL;
}

THREADED_CASE(threads_construct_at_once) {
    pthread_t threads[LENGTH(parents)];
    for (int i = 0; i < LENGTH(threads); i++) OK(MPI_Comm_dup(WORLD, &parents[i]));
    for (long i = 0; i < LENGTH(threads); i++)
        pthread_create(&threads[i], NULL, construct, (void *)i);
    for (int i = 0; i < LENGTH(threads); i++) pthread_join(threads[i], NULL);
}
