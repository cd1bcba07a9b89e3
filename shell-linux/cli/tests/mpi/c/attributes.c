#include "check.h"

/* The values are characters. Each deletion adds its value to this. */
static char deleted[32];
static int refusing;

static int note(MPI_Comm comm, int key, void *value, void *state) {
    if (refusing) return MPI_ERR_IO;
    deleted[strlen(deleted)] = (long)value;
    return MPI_SUCCESS;
}

static int next_letter(MPI_Comm comm, int key, void *state, void *value, void *copy, int *flag) {
    *(char **)copy = (char *)value + 1;
    *flag = 1;
    return state ? *(int *)state : MPI_SUCCESS;
}

static long value_of(MPI_Comm comm, int key) {
    void *value;
    int flag;
    OK(MPI_Comm_get_attr(comm, key, &value, &flag));
    return flag ? (long)value : -1;
}

static int attach(MPI_Comm comm, MPI_Copy_function *copy, MPI_Delete_function *delete, long value,
                  void *state) {
    int key;
    OK(MPI_Comm_create_keyval(copy, delete, &key, state));
    OK(MPI_Comm_set_attr(comm, key, (void *)value));
    return key;
}

CASE(a_duplicate_gets_what_the_callbacks_give) {
    MPI_Comm copy, part;
    MPI_Request request;
    int dropped = attach(WORLD, MPI_COMM_NULL_COPY_FN, note, 'a', NULL);
    int same = attach(WORLD, MPI_COMM_DUP_FN, note, 'm', NULL);
    int changed = attach(WORLD, next_letter, note, 'x', NULL), kept = changed;
    OK(MPI_Comm_idup(WORLD, &copy, &request));
    OK(MPI_Comm_set_attr(WORLD, same, (void *)'n'));
    OK(MPI_Comm_free_keyval(&changed));
    EQUAL(changed, MPI_KEYVAL_INVALID);
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    OK(MPI_Comm_split(copy, 0, 0, &part));
    EQUAL(value_of(copy, dropped), -1);
    EQUAL(value_of(copy, same), 'm');
    EQUAL(value_of(copy, kept), 'y');
    EQUAL(value_of(part, same), -1);
    OK(MPI_Comm_free(&copy));
    OK(MPI_Comm_delete_attr(WORLD, dropped));
    CHECK(strcmp(deleted, "myma") == 0);
}

CASE(a_failing_callback_fails_the_call) {
    MPI_Comm comm, copy;
    int code = MPI_ERR_IO;
    OK(MPI_Comm_dup(WORLD, &comm));
    int key = attach(comm, next_letter, note, 'a', NULL);
    attach(comm, next_letter, note, 'x', &code);
    FAILS(MPI_Comm_dup(comm, &copy), MPI_ERR_IO);
    CHECK(copy == MPI_COMM_NULL && strcmp(deleted, "b") == 0);
    refusing = 1;
    FAILS(MPI_Comm_set_attr(comm, key, NULL), MPI_ERR_IO);
    FAILS(MPI_Comm_free(&comm), MPI_ERR_IO);
    EQUAL(value_of(comm, key), 'a');
    refusing = 0;
    OK(MPI_Comm_free(&comm));
    CHECK(strcmp(deleted, "bxa") == 0);
}

/* As a library does that hides a communicator of its own behind the program's. */
static int free_inner(MPI_Comm outer, int key, void *value, void *state) {
    MPI_Comm inner = (MPI_Comm)(long)value;
    OK(MPI_Barrier(outer));
    OK(MPI_Comm_free(&inner));
    return MPI_Comm_free_keyval(&key);
}

CASE(callbacks_may_communicate_and_free) {
    MPI_Comm outer[2], inner[2];
    int key;
    OK(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_inner, &key, NULL));
    for (int i = 0; i < 2; i++) {
        OK(MPI_Comm_dup(WORLD, &outer[i]));
        OK(MPI_Comm_dup(WORLD, &inner[i]));
        attach(inner[i], MPI_COMM_NULL_COPY_FN, note, 'a' + i, NULL);
        OK(MPI_Comm_set_attr(outer[i], key, (void *)(long)inner[i]));
    }
    for (int i = 0; i < 2; i++) OK(MPI_Comm_free(&outer[i]));
    CHECK(strcmp(deleted, "ab") == 0);
    FAILS(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
}

static int still_running(MPI_Comm comm, int key, void *value, void *state) {
    int finalized;
    OK(MPI_Finalized(&finalized));
    CHECK(!finalized);
    OK(MPI_Barrier(WORLD));
    return note(comm, key, value, state);
}

BARE_CASE(finalize_deletes_those_of_self_first_and_backwards) {
    OK(MPI_Init(NULL, NULL));
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, still_running, 'a', NULL);
    attach(WORLD, MPI_COMM_NULL_COPY_FN, note, 'w', NULL);
    attach(MPI_COMM_SELF, MPI_COMM_NULL_COPY_FN, still_running, 'b', NULL);
    OK(MPI_Finalize());
    CHECK(strcmp(deleted, "baw") == 0);
}

/* A callback gets the handle as the program's ABI writes it. */
static int next_for_int(MPI_Datatype type, int key, void *state, void *value, void *copy, int *flag) {
    CHECK(type == MPI_INT);
    return next_letter(WORLD, key, state, value, copy, flag);
}

static int note_type(MPI_Datatype type, int key, void *value, void *state) {
    CHECK((type == MPI_INT) == (value == (void *)'a'));
    return note(WORLD, key, value, state);
}

CASE(datatypes_have_keys_of_their_own) {
    MPI_Datatype copy;
    void *value;
    int key, flag;
    OK(MPI_Type_create_keyval(next_for_int, note_type, &key, NULL));
    OK(MPI_Type_set_attr(MPI_INT, key, (void *)'a'));
    OK(MPI_Type_dup(MPI_INT, &copy));
    OK(MPI_Type_get_attr(copy, key, &value, &flag));
    CHECK(flag && value == (void *)'b');
    OK(MPI_Type_free(&copy));
    OK(MPI_Type_delete_attr(MPI_INT, key));
    CHECK(strcmp(deleted, "ba") == 0);
    FAILS(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Type_get_attr(MPI_INT, MPI_TAG_UB, &value, &flag), MPI_ERR_KEYVAL);
}

CASE(the_predefined_ones_describe_the_job) {
    int largest = *(int *)value_of(WORLD, MPI_TAG_UB), key = MPI_TAG_UB, class;
    OK(MPI_Sendrecv(NULL, 0, MPI_INT, rank, largest, NULL, 0, MPI_INT, rank, largest, WORLD,
                    MPI_STATUS_IGNORE));
    CHECK(largest >= 32767);
    CHECK(*(int *)value_of(WORLD, MPI_UNIVERSE_SIZE) > size);
    EQUAL(*(int *)value_of(WORLD, MPI_APPNUM), 0);
    OK(MPI_Add_error_class(&class));
    EQUAL(*(int *)value_of(WORLD, MPI_LASTUSEDCODE), class);
    FAILS(MPI_Comm_set_attr(WORLD, key, NULL), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_delete_attr(WORLD, key), MPI_ERR_KEYVAL);
    FAILS(MPI_Comm_free_keyval(&key), MPI_ERR_KEYVAL);
}
