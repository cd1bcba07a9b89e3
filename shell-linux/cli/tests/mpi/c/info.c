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
