/* MPI_T's events. */
#include "tools.h"

#include <pthread.h>
#include <stddef.h>
#include <unistd.h>

struct message {
    int peer, tag;
    MPI_Count bytes;
    number context;
    int in_collective;
};

/* What the callbacks of one registration have been told. */
struct log {
    struct message messages[16];
    MPI_Count times[16], dropped;
    int count, count_at_drop, frees, safety;
    MPI_T_event_instance last;
    pthread_t thread;
};

static void note(MPI_T_event_instance event, MPI_T_event_registration handle, MPI_T_cb_safety safety,
                 void *state) {
    struct log *log = state;
    int at = log->count++ % LENGTH(log->messages), tag, source;
    OK(MPI_T_event_copy(event, &log->messages[at]));
    OK(MPI_T_event_get_timestamp(event, &log->times[at]));
    OK(MPI_T_event_get_source(event, &source));
    OK(MPI_T_event_read(event, 1, &tag));
    CHECK(source == 0 && tag == log->messages[at].tag && log->frees == 0);
    EQUAL(MPI_T_event_read(event, 5, &tag), MPI_T_ERR_INVALID_INDEX);
    log->safety = safety, log->last = event, log->thread = pthread_self();
}

static void note_drops(MPI_Count count, MPI_T_event_registration handle, int source,
                       MPI_T_cb_safety safety, void *state) {
    struct log *log = state;
    CHECK(source == 0 && log->frees == 0);
    log->dropped += count, log->count_at_drop = log->count;
}

static void note_free(MPI_T_event_registration handle, MPI_T_cb_safety safety, void *state) {
    struct log *log = state;
    log->frees++, log->safety = safety;
}

static MPI_T_event_registration listen_to(const char *name, int safety,
                                          MPI_T_event_cb_function *callback, struct log *log) {
    MPI_T_event_registration handle;
    int index;
    OK(MPI_T_event_get_index(name, &index));
    OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &handle));
    OK(MPI_T_event_register_callback(handle, safety, MPI_INFO_NULL, log, callback));
    OK(MPI_T_event_set_dropped_handler(handle, note_drops));
    return handle;
}

static void is_empty(MPI_Info info) {
    int keys;
    OK(MPI_Info_get_nkeys(info, &keys));
    EQUAL(keys, 0);
    OK(MPI_Info_free(&info));
}

BARE_CASE(types_and_the_source_describe_themselves) {
    const char *elements[] = {"peer", "tag", "bytes", "context", "in_collective"};
    MPI_Datatype types[6], expected[] = {MPI_INT, MPI_INT, MPI_COUNT, MPI_UNSIGNED_LONG_LONG, MPI_INT};
    MPI_Aint places[6], offsets[] = {0, 4, offsetof(struct message, bytes), offsetof(struct message, context),
                                     offsetof(struct message, in_collective)};
    char name[64], text[256];
    int count, index, bind;
    MPI_Info info;
    MPI_T_enum names;
    start_tools(MPI_THREAD_SINGLE);
    OK(MPI_T_event_get_num(&count));
    for (int i = 0; i < count; i++) {
        int room = i % 7, length = room;
        memset(places, -1, sizeof places);
        OK(MPI_T_event_get_info(i, name, &(int){64}, NULL, types, places, &length, &names, &info, text,
                                &(int){256}, &bind));
        OK(MPI_T_event_get_index(name, &index));
        CHECK(index == i && length == 5 && bind == MPI_T_BIND_NO_OBJECT && text[0]);
        for (int k = 0; k < 6; k++)
            CHECK(k < room && k < 5 ? types[k] == expected[k] && places[k] == offsets[k] : places[k] == -1);
        is_empty(info);
        printf("%s\n", name);
    }
    for (int k = 0; k < 5; k++) {
        OK(MPI_T_enum_get_item(names, k, &index, name, &(int){64}));
        CHECK(index == k && strcmp(name, elements[k]) == 0);
    }
    OK(MPI_T_event_get_info(0, NULL, NULL, NULL, NULL, NULL, &(int){5}, NULL, NULL, NULL, NULL, NULL));

    MPI_T_source_order order;
    MPI_Count rate, most;
    OK(MPI_T_source_get_num(&count));
    OK(MPI_T_source_get_info(0, name, &(int){64}, NULL, NULL, &order, &rate, &most, &info));
    CHECK(count == 1 && order == MPI_T_SOURCE_ORDERED && rate == 1000000000 && most > rate);
    is_empty(info);
    EQUAL(MPI_T_source_get_timestamp(1, &most), MPI_T_ERR_INVALID_INDEX);

    MPI_T_event_registration handle = listen_to("short_send", MPI_T_CB_REQUIRE_NONE, note, NULL);
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "unknown", "hint"));
    OK(MPI_T_event_handle_set_info(handle, info));
    OK(MPI_T_event_callback_set_info(handle, MPI_T_CB_REQUIRE_NONE, info));
    MPI_Info stale = info;
    OK(MPI_Info_free(&info));
    EQUAL(MPI_T_event_handle_set_info(handle, stale), MPI_T_ERR_INVALID);
    OK(MPI_T_event_handle_get_info(handle, &info));
    is_empty(info);
    OK(MPI_T_event_callback_get_info(handle, MPI_T_CB_REQUIRE_NONE, &info));
    is_empty(info);
    EQUAL(MPI_T_event_register_callback(handle, 99, MPI_INFO_NULL, NULL, note), MPI_T_ERR_INVALID);
    OK(MPI_T_event_handle_free(handle, NULL, NULL));
    EQUAL(MPI_T_event_handle_free(handle, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

CASE(each_event_has_its_message_and_its_time) {
    static struct log sent, late;
    MPI_Count before, after;
    MPI_Comm copy;
    MPI_Request request;
    OK(MPI_Comm_dup(WORLD, &copy));
    start_tools(MPI_THREAD_SINGLE);
    MPI_T_event_registration sends = listen_to("rendezvous_send", MPI_T_CB_REQUIRE_NONE, note, &sent);
    OK(MPI_T_source_get_timestamp(0, &before));
    if (rank == 0) {
        OK(MPI_Ssend(payload, 3, MPI_BYTE, 1, 7, WORLD));
        OK(MPI_Send(payload, 1 << 20, MPI_BYTE, 1, 8, copy));
    } else {
        take(0, 7);
        OK(MPI_Recv(payload, 1 << 20, MPI_BYTE, 0, 8, copy, IGNORED));
    }
    OK(MPI_Bcast(payload, 1 << 20, MPI_BYTE, 0, WORLD));
    OK(MPI_T_source_get_timestamp(0, &after));
    if (rank == 0) {
        struct message *it = sent.messages;
        CHECK(it[0].peer == 1 && it[0].tag == 7 && it[0].bytes == 3 && it[0].context == 0);
        CHECK(it[1].peer == 1 && it[1].tag == 8 && it[1].bytes == 1 << 20 && it[1].context != 0);
        CHECK(!it[0].in_collective && !it[1].in_collective);
        for (int i = 2; i < sent.count && i < 16; i++) CHECK(it[i].in_collective && it[i].context == 0);
        CHECK(before <= sent.times[0] && sent.times[0] <= sent.times[1] && sent.times[1] <= after);
        EQUAL(sent.safety, MPI_T_CB_REQUIRE_NONE);
        EQUAL(MPI_T_event_copy(sent.last, payload), MPI_T_ERR_INVALID_HANDLE);
    }
    int count = sent.count;
    OK(MPI_T_event_handle_free(sends, &sent, note_free));
    EQUAL(sent.frees, 1);
    OK(MPI_Issend(NULL, 0, MPI_BYTE, rank, 0, WORLD, &request));
    take(rank, 0);
    OK(MPI_Wait(&request, IGNORED));
    EQUAL(sent.count, count);

    listen_to("short_send", MPI_T_CB_REQUIRE_NONE, note, &late);
    OK(MPI_Allreduce(MPI_IN_PLACE, payload, 3, MPI_INT, MPI_SUM, WORLD));
    CHECK(late.count == 1 && late.messages[0].in_collective && late.messages[0].bytes == 12);
    OK(MPI_T_finalize());
    OK(MPI_Barrier(WORLD));
    EQUAL(late.count, 1);
}

BARE_CASE(the_lowest_level_that_is_safe_is_called) {
    static struct log careless, careful, only_careless;
    start_tools(MPI_THREAD_SINGLE);
    MPI_T_event_registration handle = listen_to("short_send", MPI_T_CB_REQUIRE_NONE, note, &careless);
    listen_to("short_send", MPI_T_CB_REQUIRE_NONE, note, &only_careless);
    int safest = MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE;
    OK(MPI_T_event_register_callback(handle, safest, MPI_INFO_NULL, &careful, note));
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD));
    CHECK(careless.count == 1 && careful.count == 0);
    OK(MPI_T_event_register_callback(handle, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, NULL));
    OK(MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD));
    CHECK(careless.count == 1 && careful.count == 1 && careful.safety == MPI_T_CB_REQUIRE_NONE);
    take(rank, 0), take(rank, 0);

    /* The messages of the last barrier are told of when no callback may call MPI any more. */
    OK(MPI_Finalize());
    CHECK(careful.count > 1 && careful.safety == MPI_T_CB_REQUIRE_MPI_RESTRICTED);
    CHECK(only_careless.count == 2 && only_careless.dropped == careful.count - 1);
}

BARE_CASE(a_full_backlog_drops_events_and_says_so) {
    static struct log log;
    start_tools(MPI_THREAD_SINGLE);
    OK(SET("event_backlog", unsigned, 4));
    listen_to("unexpected_message", MPI_T_CB_REQUIRE_THREAD_SAFE, note, &log);
    start_mpi(MPI_THREAD_SINGLE);
    for (int tag = 0; tag < 10; tag++) OK(MPI_Send(NULL, 0, MPI_BYTE, 0, tag, WORLD));
    OK(MPI_Probe(0, 9, WORLD, IGNORED));
    CHECK(log.count == 4 && log.messages[3].tag == 3 && log.dropped == 6 && log.count_at_drop == 4);
    leave_unexpected(0, 10);
    CHECK(log.count == 5 && log.messages[4].tag == 10 && log.dropped == 6);
    for (int tag = 0; tag <= 10; tag++) take(0, tag);
    OK(MPI_Finalize());
}

/* Causes the next event, and frees its own registration at the third. */
static void send_again(MPI_T_event_instance event, MPI_T_event_registration handle,
                       MPI_T_cb_safety safety, void *state) {
    struct log *log = state;
    int count = log->count;
    OK(MPI_Send(NULL, 0, MPI_BYTE, rank, count + 1, WORLD));
    EQUAL(log->count, count);
    note(event, handle, safety, log);
    if (log->count == 3) OK(MPI_T_event_handle_free(handle, log, note_free));
    EQUAL(log->frees, 0);
}

CASE(a_callback_may_call_mpi_and_free_its_registration) {
    static struct log log;
    start_tools(MPI_THREAD_SINGLE);
    listen_to("short_send", MPI_T_CB_REQUIRE_NONE, send_again, &log);
    OK(MPI_Send(NULL, 0, MPI_BYTE, rank, 0, WORLD));
    for (int tag = 0; tag <= 3; tag++) take(rank, tag);
    CHECK(log.count == 3 && log.messages[2].tag == 2 && log.dropped == 1 && log.frees == 1);
}

CASE(the_helper_counts_but_calls_nothing) {
    static struct log log;
    MPI_Request request;
    start_tools(MPI_THREAD_SINGLE);
    MPI_T_pvar_session session = new_session();
    MPI_T_pvar_handle arrivals = gauge(session, "unexpected_messages", COUNTER);
    if (rank == 0) {
        /* The receive leaves work behind, and rank 1's message with the tag 5 does not match it. */
        OK(MPI_Irecv(NULL, 0, MPI_BYTE, 1, 6, WORLD, &request));
        listen_to("unexpected_message", MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE, note, &log);
        OK(MPI_T_pvar_start(session, arrivals));
        OK(MPI_Send(NULL, 0, MPI_BYTE, 1, 0, WORLD));
        while (reading(session, arrivals) == 0) usleep(1000);
        EQUAL(log.count, 0);
        take(1, 5);
        CHECK(log.count >= 1 && log.messages[0].tag == 5 && log.messages[0].peer == 1);
        CHECK(pthread_equal(log.thread, pthread_self()));
        OK(MPI_Wait(&request, IGNORED));
    } else {
        take(0, 0);
        OK(MPI_Send(NULL, 0, MPI_BYTE, 0, 5, WORLD));
        OK(MPI_Ssend(NULL, 0, MPI_BYTE, 0, 6, WORLD));
    }
    OK(MPI_T_finalize());
}

static void *send_many(void *tag) {
    for (int i = 0; i < 500; i++)
        OK(MPI_Sendrecv(NULL, 0, MPI_BYTE, rank, (long)tag, NULL, 0, MPI_BYTE, rank, (long)tag, WORLD, IGNORED));
    return NULL;
}

static void note_in_order(MPI_T_event_instance event, MPI_T_event_registration handle,
                          MPI_T_cb_safety safety, void *state) {
    static _Atomic int inside;
    static MPI_Count latest;
    MPI_Count time;
    EQUAL(inside++, 0);
    OK(MPI_T_event_get_timestamp(event, &time));
    CHECK(time >= latest);
    latest = time;
    note(event, handle, safety, state);
    inside--;
}

THREADED_CASE(callbacks_run_one_at_a_time_and_in_order) {
    static struct log log;
    pthread_t threads[4];
    start_tools(MPI_THREAD_MULTIPLE);
    MPI_T_event_registration handle = listen_to("short_send", MPI_T_CB_REQUIRE_NONE, note_in_order, &log);
    for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, send_many, (void *)i);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    OK(MPI_T_event_handle_free(handle, &log, note_free));
    CHECK(log.count == 2000 && log.dropped == 0 && log.frees == 1);
}
