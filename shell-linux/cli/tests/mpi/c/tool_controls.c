/* MPI_T: its life, strings, control variables and categories. */
#include "tools.h"

BARE_CASE(the_interface_counts_its_own_starts) {
    int count;
    number limit;
    EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_NOT_INITIALIZED);
    EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    start_tools(MPI_THREAD_SINGLE);
    MPI_T_cvar_handle handle = control("max_send_size");
    start_mpi(MPI_THREAD_SINGLE);
    start_tools(MPI_THREAD_MULTIPLE);
    /* The handler is fatal, and is not called. */
    EQUAL(MPI_T_cvar_get_num(NULL), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_cvar_get_index("no_such_thing", &count), MPI_T_ERR_INVALID_NAME);
    OK(MPI_T_finalize());
    OK(MPI_Finalize());
    OK(MPI_T_cvar_read(handle, &limit));
    EQUAL(limit, 32 << 10);
    OK(MPI_T_finalize());
    EQUAL(MPI_T_cvar_read(handle, &limit), MPI_T_ERR_NOT_INITIALIZED);
    start_tools(MPI_THREAD_FUNNELED);
    EQUAL(MPI_T_cvar_read(handle, &limit), MPI_T_ERR_INVALID_HANDLE);
    handle = control("max_send_size");
    MPI_T_cvar_handle copy = handle;
    OK(MPI_T_cvar_handle_free(&handle));
    CHECK(handle == MPI_T_CVAR_HANDLE_NULL);
    EQUAL(MPI_T_cvar_handle_free(&copy), MPI_T_ERR_INVALID_HANDLE);
    EQUAL(MPI_T_cvar_read((MPI_T_cvar_handle)new_session(), &limit), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_finalize());
}

static int name_of(int index, char *name, int *length) {
    return MPI_T_cvar_get_info(index, name, length, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

BARE_CASE(strings_follow_the_convention) {
    int index, count;
    start_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_cvar_get_index("eager_limit", &index));
    const char *expected[] = {"untouched", "", "e", "eager_limi", "eager_limit", "eager_limit"};
    for (int i = 0; i < LENGTH(expected); i++) {
        char name[20] = "untouched";
        int length = (int[]){0, 1, 2, 11, 12, 20}[i];
        OK(name_of(index, name, &length));
        EQUAL(length, 12);
        CHECK(strcmp(name, expected[i]) == 0);
    }
    char name[] = "untouched";
    int length = 5;
    OK(name_of(index, NULL, &length));
    OK(name_of(index, name, NULL));
    CHECK(length == 12 && strcmp(name, "untouched") == 0);
    OK(MPI_T_cvar_get_num(&count));
    EQUAL(name_of(count, name, &length), MPI_T_ERR_INVALID_INDEX);
    EQUAL(name_of(-1, name, &length), MPI_T_ERR_INVALID_INDEX);
}

static void print_word(MPI_T_enum words, int value) {
    int count, found = 0;
    OK(MPI_T_enum_get_info(words, &count, NULL, NULL));
    for (int i = 0, item; i < count; i++) {
        char word[64];
        OK(MPI_T_enum_get_item(words, i, &item, word, &(int){sizeof word}));
        if (item == value) found++, printf("%s", word);
    }
    EQUAL(found, 1);
    EQUAL(MPI_T_enum_get_item(words, count, &value, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
}

/* Prints each control variable's category, name, value and description, for a comparison with the
 * table of settings. */
BARE_CASE(lists_the_controls) {
    int root, sections[64], count, total, listed = 0;
    start_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_category_get_index("settings", &root));
    OK(MPI_T_category_get_info(root, NULL, NULL, NULL, NULL, NULL, NULL, &count));
    OK(MPI_T_category_get_categories(root, LENGTH(sections), sections));
    for (int *section = sections; section < sections + count; section++) {
        char title[64], name[64], text[1024];
        int indices[256], members, index, bind, elements;
        OK(MPI_T_category_get_info(*section, title, &(int){64}, NULL, NULL, &members, NULL, NULL));
        OK(MPI_T_category_get_cvars(*section, LENGTH(indices), indices));
        for (int i = 0; i < members; i++, listed++) {
            MPI_Datatype type;
            MPI_T_enum words;
            MPI_T_cvar_handle handle;
            union { int i; unsigned u; number n; MPI_Count c; double d; char text[1024]; } value;
            OK(MPI_T_cvar_get_info(indices[i], name, &(int){64}, NULL, &type, &words, text,
                                   &(int){1024}, &bind, NULL));
            OK(MPI_T_cvar_get_index(name, &index));
            OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &elements));
            CHECK(index == indices[i] && bind == MPI_T_BIND_NO_OBJECT);
            CHECK(type == MPI_CHAR ? elements <= LENGTH(value.text) : elements == 1);
            CHECK((type == MPI_INT) == (words != MPI_T_ENUM_NULL));
            OK(MPI_T_cvar_read(handle, &value));
            printf("%s\t%s\t", title, name);
            if (type == MPI_INT) print_word(words, value.i);
            if (type == MPI_UNSIGNED) printf("%u", value.u);
            if (type == MPI_UNSIGNED_LONG_LONG) printf("%llu", value.n);
            if (type == MPI_COUNT) printf("%lld", (long long)value.c);
            if (type == MPI_DOUBLE) printf("%g", value.d);
            if (type == MPI_CHAR) printf("%s", value.text);
            printf("\t%s\n", text);
        }
    }
    OK(MPI_T_cvar_get_num(&total));
    EQUAL(listed, total);
}

BARE_CASE(every_variable_and_event_is_in_one_category) {
    int categories, variables, events, stamps[2], seen[2][128] = {{0}};
    start_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_category_changed(&stamps[0]));
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_T_category_get_num(&categories));
    for (int i = 0, count, index; i < categories; i++) {
        char name[64], text[256];
        int indices[128];
        OK(MPI_T_category_get_info(i, name, &(int){64}, text, &(int){256}, NULL, &count, NULL));
        OK(MPI_T_category_get_index(name, &index));
        CHECK(index == i && text[0] > ' ');
        indices[1] = -1;
        OK(MPI_T_category_get_pvars(i, 1, indices));
        EQUAL(indices[1], -1);
        OK(MPI_T_category_get_pvars(i, LENGTH(indices), indices));
        while (count--) seen[0][indices[count]]++;
        OK(MPI_T_category_get_num_events(i, &count));
        OK(MPI_T_category_get_events(i, LENGTH(indices), indices));
        while (count--) seen[1][indices[count]]++;
    }
    OK(MPI_T_pvar_get_num(&variables));
    OK(MPI_T_event_get_num(&events));
    for (int i = 0; i < 128; i++) CHECK(seen[0][i] == (i < variables) && seen[1][i] == (i < events));
    EQUAL(MPI_T_category_get_cvars(categories, 0, NULL), MPI_T_ERR_INVALID_INDEX);
    EQUAL(MPI_T_category_get_cvars(0, -1, stamps), MPI_T_ERR_INVALID);
    OK(MPI_T_category_changed(&stamps[1]));
    EQUAL(stamps[1], stamps[0]);
    OK(MPI_Finalize());
}

static int scope_of(const char *name) {
    int index, scope;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, &scope));
    return scope;
}

BARE_CASE(a_write_takes_effect_until_mpi_starts) {
    number limit;
    int done, neighbors;
    MPI_Request request;
    start_tools(MPI_THREAD_SINGLE);
    EQUAL(scope_of("eager_limit"), MPI_T_SCOPE_ALL_EQ);
    EQUAL(scope_of("timeout"), MPI_T_SCOPE_CONSTANT);
    EQUAL(SET("timeout", double, 5), MPI_T_ERR_CVAR_SET_NEVER);
    OK(SET("eager_limit", number, 50));
    OK(SET("eager_limit", number, 100));
    OK(SET("replay_limit", MPI_Count, -1));
    OK(SET("virtual_nodes", MPI_Count, 2));
    OK(SET("helper", int, 0));
    OK(MPI_T_cvar_write(control("profile_events"), "FLOPS_DP"));

    EQUAL(SET("eager_limit", number, 2ULL << 30), MPI_T_ERR_INVALID);
    says(MPI_T_ERR_INVALID, "it must be a size from 0 to 1G");
    EQUAL(SET("eager_limit", number, -1), MPI_T_ERR_INVALID);
    EQUAL(SET("replay_limit", MPI_Count, -2), MPI_T_ERR_INVALID);
    EQUAL(SET("watched_peers", unsigned, 65), MPI_T_ERR_INVALID);
    EQUAL(SET("helper", int, 2), MPI_T_ERR_INVALID);
    EQUAL(SET("helper", int, -1), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_cvar_write(control("machine"), "a big one"), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_cvar_write(control("machine"), NULL), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_cvar_write(control("profile_dir"), memset(payload, 'x', 9999)), MPI_T_ERR_INVALID);

    /* A write outlasts the interface, and overrides the environment. */
    OK(MPI_T_finalize());
    setenv("RONDO_EAGER_LIMIT", "1M", 1);
    start_mpi(MPI_THREAD_SINGLE);
    start_tools(MPI_THREAD_SINGLE);
    EQUAL(SET("eager_limit", number, 200), MPI_T_ERR_CVAR_SET_NEVER);
    OK(MPI_T_cvar_read(control("eager_limit"), &limit));
    EQUAL(limit, 100);
    OK(MPI_T_cvar_read(control("profile_events"), payload));
    CHECK(strcmp(payload, "FLOPS_DP") == 0);

    MPI_Comm node;
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Comm_size(node, &neighbors));
    EQUAL(neighbors, size / 2);
    for (int bytes = 100; bytes <= 101; bytes++) {
        OK(MPI_Isend(payload + 1024, bytes, MPI_BYTE, rank, 0, WORLD, &request));
        OK(MPI_Test(&request, &done, IGNORED));
        EQUAL(done, bytes == 100);
        OK(MPI_Recv(payload, bytes, MPI_BYTE, rank, 0, WORLD, IGNORED));
        OK(MPI_Wait(&request, IGNORED));
    }
    OK(MPI_Finalize());
    EQUAL(SET("eager_limit", number, 200), MPI_T_ERR_CVAR_SET_NEVER);
}

BARE_CASE(a_time_is_in_seconds) {
    double seconds, refused[] = {0, -2, 1e9, 1e300, __builtin_nan(""), __builtin_inf()};
    start_tools(MPI_THREAD_SINGLE);
    for (int i = 0; i < LENGTH(refused); i++)
        EQUAL(SET("connect_timeout", double, refused[i]), MPI_T_ERR_INVALID);
    for (int i = 0; i < 3; i++) {
        double written = (double[]){0.29, 7200, -1}[i];
        OK(SET("connect_timeout", double, written));
        OK(MPI_T_cvar_read(control("connect_timeout"), &seconds));
        CHECK(seconds == written);
    }
}

CASE(is_spawned) {
    MPI_Comm parent;
    number limit;
    start_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_cvar_read(control("eager_limit"), &limit));
    OK(MPI_Comm_get_parent(&parent));
    OK(MPI_Ssend(&limit, 1, MPI_UNSIGNED_LONG_LONG, 0, 0, parent));
    OK(MPI_Comm_disconnect(&parent));
}

BARE_CASE(spawned_ranks_inherit_a_write) {
    MPI_Comm child;
    number limit;
    start_tools(MPI_THREAD_SINGLE);
    OK(SET("eager_limit", number, 1234));
    start_mpi(MPI_THREAD_SINGLE);
    CHECK(realpath("/proc/self/exe", payload));
    char *words[] = {"is_spawned", NULL};
    OK(MPI_Comm_spawn(payload, words, 1, MPI_INFO_NULL, 0, WORLD, &child, &(int){0}));
    OK(MPI_Recv(&limit, 1, MPI_UNSIGNED_LONG_LONG, 0, 0, child, IGNORED));
    EQUAL(limit, 1234);
    OK(MPI_Comm_disconnect(&child));
    OK(MPI_Finalize());
}

BARE_CASE(only_rank_1_writes) {
    start_tools(MPI_THREAD_SINGLE);
    if (atoi(getenv("PMI_RANK")) == 1) OK(SET("max_send_size", number, 1024));
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Finalize());
}

BARE_CASE(a_bad_environment_is_named) {
    number limit;
    setenv("RONDO_EAGER_LIMIT", "large", 1);
    start_tools(MPI_THREAD_SINGLE);
    EQUAL(MPI_T_cvar_read(control("eager_limit"), &limit), MPI_T_ERR_NOT_ACCESSIBLE);
    says(MPI_T_ERR_NOT_ACCESSIBLE, "RONDO_EAGER_LIMIT");
}
