/* A window's memory, attributes, name and hints. */
#include <stdint.h>

#include "windows.h"

static void *attribute(int key) {
    void *value;
    int found;
    OK(MPI_Win_get_attr(window, key, &value, &found));
    CHECK(found);
    return value;
}

CASE(predefined_attributes_describe_the_own_part) {
    const int names[] = {MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_CREATE, MPI_WIN_FLAVOR_ALLOCATE,
                         MPI_WIN_FLAVOR_DYNAMIC, MPI_WIN_FLAVOR_SHARED};
    FOR_EACH_FLAVOR(24 + 8 * rank) {
        void *value;
        int found, key = MPI_WIN_BASE;
        CHECK(attribute(MPI_WIN_BASE) == (flavor == DYNAMIC ? MPI_BOTTOM : memory));
        EQUAL(*(MPI_Aint *)attribute(MPI_WIN_SIZE), flavor == DYNAMIC ? 0 : 24 + 8 * rank);
        EQUAL(*(int *)attribute(MPI_WIN_DISP_UNIT), flavor == DYNAMIC ? 1 : unit_of(rank));
        EQUAL(*(int *)attribute(MPI_WIN_CREATE_FLAVOR), names[flavor]);
        EQUAL(*(int *)attribute(MPI_WIN_MODEL), MPI_WIN_UNIFIED);
        FAILS(MPI_Win_set_attr(window, MPI_WIN_SIZE, NULL), MPI_ERR_KEYVAL);
        FAILS(MPI_Win_free_keyval(&key), MPI_ERR_KEYVAL);
        FAILS(MPI_Win_get_attr(window, MPI_TAG_UB, &value, &found), MPI_ERR_KEYVAL);
        FAILS(MPI_Comm_get_attr(WORLD, MPI_WIN_BASE, &value, &found), MPI_ERR_KEYVAL);
    }
}

static int note_deletion(MPI_Win owner, int key, void *value, void *log) {
    EQUAL(owner, window);
    EQUAL(*(MPI_Aint *)attribute(MPI_WIN_SIZE), 8);
    strcat(log, value);
    return MPI_SUCCESS;
}

CASE(attributes_are_deleted_with_their_window) {
    char log[8] = "", *value;
    int keys[2], found;
    begin(8);
    for (int i = 0; i < 2; i++) OK(MPI_Win_create_keyval(MPI_WIN_DUP_FN, note_deletion, &keys[i], log));
    OK(MPI_Win_set_attr(window, keys[0], "a"));
    OK(MPI_Win_set_attr(window, keys[0], "b"));
    CHECK(strcmp(attribute(keys[0]), "b") == 0);
    OK(MPI_Win_delete_attr(window, keys[0]));
    OK(MPI_Win_get_attr(window, keys[0], &value, &found));
    CHECK(!found);
    FAILS(MPI_Comm_set_attr(WORLD, keys[0], NULL), MPI_ERR_KEYVAL);
    for (int i = 0; i < 2; i++) {
        OK(MPI_Win_set_attr(window, keys[i], i ? "c" : "d"));
        OK(MPI_Win_free_keyval(&keys[i]));
    }
    end();
    CHECK(strcmp(log, "abcd") == 0);
}

CASE(a_window_has_a_name_and_outlives_its_communicator) {
    char name[MPI_MAX_OBJECT_NAME];
    int length, own = -1, mirror = size - 1 - rank;
    MPI_Comm backwards;
    MPI_Group group;
    OK(MPI_Comm_split(WORLD, 0, -rank, &backwards));
    OK(MPI_Win_create(&own, sizeof own, 1, NO_INFO, backwards, &window));
    OK(MPI_Comm_free(&backwards));
    EQUAL(MPI_Win_fromint(MPI_Win_toint(window)), window);
    OK(MPI_Win_get_name(window, name, &length));
    EQUAL(length, 0);
    OK(MPI_Win_set_name(window, " halo "));
    OK(MPI_Win_get_name(window, name, &length));
    CHECK(length == 5 && strcmp(name, " halo") == 0);
    OK(MPI_Win_get_name(MPI_WIN_NULL, name, &length));
    CHECK(strcmp(name, "MPI_WIN_NULL") == 0);

    OK(MPI_Win_get_group(window, &group));
    OK(MPI_Group_rank(group, &length));
    EQUAL(length, mirror);
    OK(MPI_Win_post(group, 0, window));
    OK(MPI_Win_start(group, 0, window));
    OK(MPI_Put(&rank, 1, MPI_INT, rank, 0, 1, MPI_INT, window));
    OK(MPI_Win_complete(window));
    OK(MPI_Win_wait(window));
    EQUAL(own, mirror);
    OK(MPI_Group_free(&group));
    OK(MPI_Win_free(&window));
}

static int has_hint(const char *key, const char *expected) {
    MPI_Info info;
    char value[64];
    int found, length = sizeof value;
    OK(MPI_Win_get_info(window, &info));
    OK(MPI_Info_get_string(info, key, &length, value, &found));
    OK(MPI_Info_free(&info));
    return expected ? found && strcmp(value, expected) == 0 : found;
}

CASE(the_hints_in_force_are_reported) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "no_locks", "true"));
    OK(MPI_Info_set(info, "same_size", "perhaps"));
    OK(MPI_Info_set(info, "accumulate_ordering", "none"));
    OK(MPI_Info_set(info, "color", "blue"));
    OK(MPI_Info_set(info, "mpi_minimum_memory_alignment", "65536"));
    OK(MPI_Win_allocate(100, 1, info, WORLD, &memory, &window));
    EQUAL((uintptr_t)memory % 65536, 0);
    CHECK(has_hint("mpi_minimum_memory_alignment", "65536") && !has_hint("color", NULL));
    CHECK(has_hint("no_locks", "true") && has_hint("same_size", "false"));
    CHECK(has_hint("accumulate_ordering", "none") && has_hint("accumulate_ops", "same_op_no_op"));
    OK(MPI_Info_set(info, "accumulate_ordering", "rar, waw"));
    OK(MPI_Win_set_info(window, info));
    OK(MPI_Info_set(info, "accumulate_ordering", "rar,backwards"));
    OK(MPI_Info_delete(info, "no_locks"));
    OK(MPI_Info_set(info, "accumulate_ops", "same_op"));
    OK(MPI_Win_set_info(window, info));
    CHECK(has_hint("no_locks", "true") && has_hint("accumulate_ops", "same_op"));
    CHECK(has_hint("accumulate_ordering", "rar,waw"));
    OK(MPI_Win_free(&window));

    OK(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    OK(MPI_Win_allocate_shared(100, 1, info, WORLD, &memory, &window));
    EQUAL((uintptr_t)memory % 65536, 0);
    /* The parts stay where they are, so the hint does too. */
    OK(MPI_Info_set(info, "alloc_shared_noncontig", "false"));
    OK(MPI_Win_set_info(window, info));
    OK(MPI_Info_set(info, "alloc_shared_noncontig", "true"));
    CHECK(has_hint("alloc_shared_noncontig", "true") && has_hint("accumulate_ordering", "rar,raw,war,waw"));
    OK(MPI_Win_free(&window));
    OK(MPI_Win_allocate_shared(0, 1, info, WORLD, &memory, &window));
    CHECK(memory == NULL);
    OK(MPI_Win_free(&window));
    OK(MPI_Info_free(&info));
}

CASE(a_shared_window_with_empty_parts_is_contiguous) {
    const int sizes[] = {0, 10, 0, 30};
    char *parts[4], *first;
    MPI_Aint bytes, wide_unit;
    int unit;
    OK(MPI_Win_allocate_shared(sizes[rank], rank + 1, NO_INFO, WORLD, &memory, &window));
    CHECK(has_hint("alloc_shared_noncontig", "false"));
    for (int owner = 0; owner < 4; owner++) {
        OK(MPI_Win_shared_query(window, owner, &bytes, &unit, &parts[owner]));
        CHECK(bytes == sizes[owner] && unit == owner + 1);
    }
    CHECK(parts[3] == parts[1] + 10 && (sizes[rank] == 0 || parts[rank] == memory));
    OK(MPI_Win_shared_query_c(window, MPI_PROC_NULL, &bytes, &wide_unit, &first));
    CHECK(first == parts[1] && bytes == 10 && wide_unit == 2);
    for (int i = 0; i < sizes[rank]; i++) ((char *)memory)[i] = rank;
    OK(MPI_Win_fence(0, window));
    for (int i = 0; i < 40; i++) EQUAL(first[i], i < 10 ? 1 : 3);
    OK(MPI_Win_free(&window));
}

CASE(any_flavor_says_which_parts_are_mapped) {
    int is_one_node = flavors() > SHARED;
    FOR_EACH_FLAVOR(sizeof(int)) {
        *(int *)memory = 50 + rank;
        settle();
        for (int owner = 0, unit, *part; owner < size; owner++) {
            MPI_Aint bytes;
            int is_mapped = owner == rank || (is_one_node && (flavor == ALLOCATED || flavor == SHARED));
            OK(MPI_Win_shared_query(window, owner, &bytes, &unit, &part));
            if (flavor == DYNAMIC) EQUAL(bytes, 0);
            else if (is_mapped || bytes > 0) CHECK(bytes == sizeof(int) && *part == 50 + owner);
        }
    }
}

CASE(memory_comes_and_goes_in_a_dynamic_window) {
    enum { REGIONS = 200 };
    static int cells[REGIONS][4];
    MPI_Aint own, theirs;
    OK(MPI_Win_create_dynamic(NO_INFO, WORLD, &window));
    OK(MPI_Get_address(cells, &own));
    OK(MPI_Sendrecv(&own, 1, MPI_AINT, PREVIOUS, 0, &theirs, 1, MPI_AINT, NEXT, 0, WORLD,
                    MPI_STATUS_IGNORE));
    for (int column = 0; column < 3; column++) {
        for (int i = 0; i < REGIONS; i++)
            OK(MPI_Win_attach(window, &cells[i * 7 % REGIONS][column], sizeof(int)));
        OK(MPI_Barrier(WORLD));
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, window));
        for (int i = 0; i < REGIONS; i++) {
            int value = i + column + rank;
            OK(MPI_Put(&value, 1, MPI_INT, NEXT, theirs + (4 * i + column) * sizeof(int), 1, MPI_INT, window));
            OK(MPI_Win_flush_local(NEXT, window));
        }
        OK(MPI_Win_unlock(NEXT, window));
        settle();
        for (int i = 0; i < REGIONS; i++) {
            CHECK(cells[i][column] == i + column + PREVIOUS && cells[i][column + 1] == 0);
            OK(MPI_Win_detach(window, &cells[i][column]));
        }
    }
    OK(MPI_Win_free(&window));
}

CASE(hundreds_of_windows_keep_their_memory_apart) {
    static MPI_Win windows[300];
    static int *parts[LENGTH(windows)];
    for (int i = 0; i < LENGTH(windows); i++)
        OK(MPI_Win_allocate_c(sizeof(int), sizeof(int), NO_INFO, WORLD, &parts[i], &windows[i]));
    for (int i = 0; i < LENGTH(windows); i++) {
        int value = 10 * i + rank;
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, NEXT, 0, windows[i]));
        OK(MPI_Put(&value, 1, MPI_INT, NEXT, 0, 1, MPI_INT, windows[i]));
        OK(MPI_Win_unlock(NEXT, windows[i]));
    }
    OK(MPI_Barrier(WORLD));
    for (int turn = 0; turn < LENGTH(windows); turn++) {
        int i = turn * 7 % LENGTH(windows);
        EQUAL(*parts[i], 10 * i + PREVIOUS);
        OK(MPI_Win_free(&windows[i]));
    }
}
