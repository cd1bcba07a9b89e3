#include "check.h"

/* Info objects work before MPI_Init. */
BARE_CASE(pairs_keep_their_order) {
    MPI_Info info, copy;
    char text[MPI_MAX_INFO_VAL + 1];
    int count, flag;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "b", "1"));
    OK(MPI_Info_set(info, "a", "2"));
    OK(MPI_Info_set(info, "c", ""));
    OK(MPI_Info_set(info, "b", "3"));
    OK(MPI_Info_dup(info, &copy));
    OK(MPI_Info_delete(info, "a"));
    OK(MPI_Info_get_nkeys(info, &count));
    EQUAL(count, 2);
    OK(MPI_Info_free(&info));
    EQUAL(info, MPI_INFO_NULL);
    for (int n = 0; n < 3; n++) {
        OK(MPI_Info_get_nthkey(copy, n, text));
        EQUAL(text[0], "bac"[n]);
    }
    OK(MPI_Info_get(copy, "b", MPI_MAX_INFO_VAL, text, &flag));
    CHECK(flag && strcmp(text, "3") == 0);
    OK(MPI_Info_get(copy, "B", MPI_MAX_INFO_VAL, text, &flag));
    CHECK(!flag);
    OK(MPI_Info_free(&copy));
}

BARE_CASE(strings_are_cut_to_fit) {
    MPI_Info info;
    char text[8] = "xxxxxxx";
    int length = 0, flag;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "key", "value"));
    OK(MPI_Info_get_string(info, "key", &length, NULL, &flag));
    EQUAL(length, 6);
    length = 3;
    OK(MPI_Info_get_string(info, "key", &length, text, &flag));
    CHECK(length == 6 && memcmp(text, "va\0xxxx", 8) == 0);
    OK(MPI_Info_get(info, "key", 3, text, &flag));
    CHECK(memcmp(text, "val\0xxx", 8) == 0);
    OK(MPI_Info_get_valuelen(info, "key", &length, &flag));
    EQUAL(length, 5);
    OK(MPI_Info_free(&info));
}

CASE(bad_keys_and_values_are_refused) {
    MPI_Info info;
    char text[MPI_MAX_INFO_VAL + 2] = "";
    OK(MPI_Info_create(&info));
    FAILS(MPI_Info_set(info, "", "value"), MPI_ERR_INFO_KEY);
    memset(text, 'x', MPI_MAX_INFO_KEY + 1);
    FAILS(MPI_Info_set(info, text, "value"), MPI_ERR_INFO_KEY);
    memset(text, 'x', MPI_MAX_INFO_VAL + 1);
    FAILS(MPI_Info_set(info, "key", text), MPI_ERR_INFO_VALUE);
    FAILS(MPI_Info_delete(info, "key"), MPI_ERR_INFO_NOKEY);
    FAILS(MPI_Info_get_nthkey(info, 0, text), MPI_ERR_ARG);
    FAILS(MPI_Info_set(MPI_INFO_NULL, "key", "value"), MPI_ERR_INFO);
    OK(MPI_Info_free(&info));
}

CASE(the_environment_describes_the_job) {
    char text[MPI_MAX_INFO_VAL + 1];
    int flag;
    OK(MPI_Info_get(MPI_INFO_ENV, "maxprocs", MPI_MAX_INFO_VAL, text, &flag));
    CHECK(flag && atoi(text) == size);
    OK(MPI_Info_get(MPI_INFO_ENV, "argv", MPI_MAX_INFO_VAL, text, &flag));
    CHECK(flag && strcmp(text, __func__) == 0);
}

/* More than a chunk of the handle table, and a stale handle whose place is in use again. */
CASE(stale_handles_are_caught) {
    static MPI_Info many[5000];
    MPI_Info constant = MPI_INFO_ENV;
    int count;
    for (int i = 0; i < LENGTH(many); i++) OK(MPI_Info_create(&many[i]));
    MPI_Info stale = many[4321];
    OK(MPI_Info_free(&many[4321]));
    OK(MPI_Info_create(&many[4321]));
    FAILS(MPI_Info_get_nkeys(stale, &count), MPI_ERR_INFO);
    FAILS(MPI_Info_free(&stale), MPI_ERR_INFO);
    FAILS(MPI_Info_free(&constant), MPI_ERR_INFO);
    for (int i = 0; i < LENGTH(many); i++) OK(MPI_Info_free(&many[i]));
}
