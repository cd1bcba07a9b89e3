/* MPI_T's performance variables, compared with traffic that the cases make. */
#include "tools.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define LEVEL MPI_T_PVAR_CLASS_LEVEL
#define PEAK MPI_T_PVAR_CLASS_HIGHWATERMARK

static MPI_T_pvar_session session;

static void begin(int level) {
    start_tools(level);
    session = new_session();
}

BARE_CASE(each_protocol_is_counted) {
    const char *names[] = {"short_send", "eager_send", "rendezvous_send", "single_copy_receive"};
    int sizes[] = {8, 40000, 300000, 2 << 20}, counts[] = {5, 4, 3, 2};
    MPI_T_pvar_handle messages[4], bytes[4];
    begin(MPI_THREAD_SINGLE);
    OK(SET("eager_limit", number, 100000));
    OK(SET("single_copy_min", MPI_Count, 1 << 20));
    for (int i = 0; i < 4; i++) {
        char name[64];
        sprintf(name, "%ss", names[i]);
        messages[i] = gauge(session, name, COUNTER);
        sprintf(name, "%s_bytes", names[i]);
        bytes[i] = gauge(session, name, MPI_T_PVAR_CLASS_AGGREGATE);
    }
    start_mpi(MPI_THREAD_SINGLE);
    /* The receiver maps this memory, so the single copy does not depend on the kernel's consent. */
    char *mapped;
    OK(MPI_Alloc_mem(sizes[3], MPI_INFO_NULL, &mapped));
    for (int pass = 0; pass < 3; pass++) {
        if (pass == 1) OK(MPI_T_pvar_start(session, ALL));
        for (int i = 0; i < 4; i++)
            for (int n = 0; n < counts[i]; n++)
                if (rank == 0) OK(MPI_Send(i == 3 ? mapped : payload, sizes[i], MPI_BYTE, 1, 0, WORLD));
                else take(0, 0);
        OK(MPI_T_pvar_stop(session, ALL));
    }
    OK(MPI_Free_mem(mapped));
    OK(MPI_Finalize());
    for (int i = 0; i < 4; i++) {
        int counted = rank == (i == 3), also = i == 2 ? counts[3] : 0;
        EQUAL(reading(session, messages[i]), counted * (counts[i] + also));
        EQUAL(reading(session, bytes[i]), counted * (counts[i] * sizes[i] + also * sizes[3]));
    }
}

BARE_CASE(a_send_without_credit_is_counted) {
    MPI_Request requests[4];
    begin(MPI_THREAD_SINGLE);
    /* Half of this is credit, which is enough for two messages. */
    OK(SET("eager_memory", number, 50000));
    MPI_T_pvar_handle fallbacks = gauge(session, "credit_fallbacks", COUNTER);
    MPI_T_pvar_handle rendezvous = gauge(session, "rendezvous_sends", COUNTER);
    MPI_T_pvar_handle eager = gauge(session, "short_sends", COUNTER);
    OK(MPI_T_pvar_start(session, ALL));
    start_mpi(MPI_THREAD_SINGLE);
    for (int i = 0; i < 3; i++) OK(MPI_Isend(payload + 10000, 10000, MPI_BYTE, 0, 0, WORLD, &requests[i]));
    OK(MPI_Issend(NULL, 0, MPI_BYTE, 0, 0, WORLD, &requests[3]));
    for (int i = 0; i < 4; i++) OK(MPI_Recv(payload, 10000, MPI_BYTE, 0, 0, WORLD, IGNORED));
    OK(MPI_Waitall(4, requests, MPI_STATUSES_IGNORE));
    EQUAL(reading(session, eager), 2);
    EQUAL(reading(session, fallbacks), 1);
    EQUAL(reading(session, rendezvous), 2);
    OK(MPI_Finalize());
}

/* The sender stays away from MPI until the receiver has the message, and has no helper. */
BARE_CASE(a_pull_is_counted) {
    MPI_Request request;
    MPI_Win window;
    volatile char *has_come;
    begin(MPI_THREAD_SINGLE);
    OK(SET("helper", int, 0));
    MPI_T_pvar_handle bytes = gauge(session, "pulled_receive_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    OK(MPI_T_pvar_start(session, bytes));
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Win_allocate_shared(rank == 0, 1, MPI_INFO_NULL, WORLD, &has_come, &window));
    OK(MPI_Win_shared_query(window, 0, &(MPI_Aint){0}, &(int){0}, &has_come));
    if (rank == 0) {
        *has_come = 0;
        OK(MPI_Isend(payload, 1 << 20, MPI_BYTE, 1, 0, WORLD, &request));
        while (!*has_come) usleep(100);
        OK(MPI_Wait(&request, IGNORED));
    } else {
        take(0, 0);
        *has_come = 1;
    }
    EQUAL(reading(session, bytes), rank << 20);
    OK(MPI_Win_free(&window));
    OK(MPI_Finalize());
}

/* A variable goes on counting from one life of the runtime to the next. */
BARE_CASE(the_sessions_model_is_counted) {
    begin(MPI_THREAD_SINGLE);
    OK(SET("eager_limit", number, 0));
    MPI_T_pvar_handle sends = gauge(session, "rendezvous_sends", COUNTER);
    for (int life = 0; life < 3; life++) {
        MPI_Session mpi;
        MPI_Group group;
        MPI_Comm comm;
        if (life == 1) OK(MPI_T_pvar_start(session, sends));
        OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &mpi));
        OK(MPI_Group_from_session_pset(mpi, "mpi://SELF", &group));
        OK(MPI_Comm_create_from_group(group, "tools", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm));
        OK(MPI_Sendrecv(payload, 1, MPI_BYTE, 0, 0, payload + 1, 1, MPI_BYTE, 0, 0, comm, IGNORED));
        OK(MPI_Comm_free(&comm));
        OK(MPI_Group_free(&group));
        OK(MPI_Session_finalize(&mpi));
        EQUAL(reading(session, sends), life);
        EQUAL(SET("eager_limit", number, 8), MPI_T_ERR_CVAR_SET_NEVER);
    }
}

CASE(partitions_are_counted) {
    MPI_Request requests[2];
    begin(MPI_THREAD_SINGLE);
    MPI_T_pvar_handle runs = gauge(session, "partition_sends", COUNTER);
    MPI_T_pvar_handle bytes = gauge(session, "partition_send_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    OK(MPI_T_pvar_start(session, ALL));
    OK(MPI_Psend_init(payload, 4, 100, MPI_BYTE, rank, 0, WORLD, MPI_INFO_NULL, &requests[0]));
    OK(MPI_Precv_init(payload + 400, 2, 200, MPI_BYTE, rank, 0, WORLD, MPI_INFO_NULL, &requests[1]));
    OK(MPI_Startall(2, requests));
    OK(MPI_Pready(3, requests[0]));
    CHECK(reading(session, runs) == 1 && reading(session, bytes) == 100);
    OK(MPI_Pready_range(0, 2, requests[0]));
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    CHECK(reading(session, runs) == 2 && reading(session, bytes) == 400);
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(&requests[i]));
}

BARE_CASE(a_checked_send_lacks_no_credit) {
    begin(MPI_THREAD_SINGLE);
    OK(SET("check_types", int, 1));
    MPI_T_pvar_handle fallbacks = gauge(session, "credit_fallbacks", COUNTER);
    MPI_T_pvar_handle rendezvous = gauge(session, "rendezvous_sends", COUNTER);
    OK(MPI_T_pvar_start(session, ALL));
    start_mpi(MPI_THREAD_SINGLE);
    OK(MPI_Sendrecv(payload, 1, MPI_INT, 0, 0, payload + 4, 1, MPI_INT, 0, 0, WORLD, IGNORED));
    CHECK(reading(session, rendezvous) == 1 && reading(session, fallbacks) == 0);
    OK(MPI_Finalize());
}

CASE(replayed_collectives_are_counted) {
    begin(MPI_THREAD_SINGLE);
    MPI_T_pvar_handle bytes = gauge(session, "short_send_bytes", MPI_T_PVAR_CLASS_AGGREGATE);
    for (int i = 0; i < 20; i++) {
        if (i == 10) OK(MPI_T_pvar_start(session, bytes));
        OK(MPI_Bcast(payload, 24, MPI_BYTE, 0, WORLD));
    }
    EQUAL(reading(session, bytes), rank == 0 ? 10 * 24 * (size - 1) : 0);
}

CASE(queues_have_their_lengths_and_peaks) {
    MPI_Request requests[7];
    MPI_Message message;
    /* What is queued before the tool comes counts too. */
    for (int tag = 0; tag < 3; tag++) leave_unexpected(8, tag);
    begin(MPI_THREAD_SINGLE);
    MPI_T_pvar_handle most_unexpected = gauge(session, "unexpected_queue_peak", PEAK);
    EQUAL(reading(session, most_unexpected), 3);
    MPI_T_pvar_handle most_posted = gauge(session, "posted_queue_peak", PEAK);
    MPI_T_pvar_handle unexpected = gauge(session, "unexpected_queue_length", LEVEL);
    MPI_T_pvar_handle posted = gauge(session, "posted_queue_length", LEVEL);
    MPI_T_pvar_handle arrivals = gauge(session, "unexpected_messages", COUNTER);
    CHECK(reading(session, unexpected) == 3 && reading(session, posted) == 0);
    OK(MPI_T_pvar_start(session, ALL));

    for (int i = 0; i < 7; i++)
        OK(MPI_Irecv(NULL, 0, MPI_BYTE, i % 2 ? MPI_ANY_SOURCE : rank, 9, WORLD, &requests[i]));
    OK(MPI_Cancel(&requests[5]));
    OK(MPI_Cancel(&requests[6]));
    EQUAL(reading(session, posted), 5);
    for (int i = 0; i < 5; i++) OK(MPI_Send(NULL, 0, MPI_BYTE, rank, 9, WORLD));
    OK(MPI_Waitall(7, requests, MPI_STATUSES_IGNORE));
    for (int tag = 3; tag < 5; tag++) leave_unexpected(8, tag);
    OK(MPI_Mprobe(rank, 4, WORLD, &message, IGNORED));
    OK(MPI_Mrecv(payload, 8, MPI_BYTE, &message, IGNORED));
    for (int tag = 0; tag < 3; tag++) take(rank, tag);

    CHECK(reading(session, unexpected) == 1 && reading(session, posted) == 0);
    EQUAL(reading(session, arrivals), 2);
    EQUAL(reading(session, most_unexpected), 5);
    EQUAL(reading(session, most_posted), 7);
    OK(MPI_T_pvar_reset(session, ALL));
    CHECK(reading(session, most_unexpected) == 1 && reading(session, most_posted) == 0);

    /* A blocking receive is posted and matched within one call. */
    OK(MPI_Issend(NULL, 0, MPI_BYTE, rank, 9, WORLD, requests));
    take(rank, 9);
    OK(MPI_Wait(requests, IGNORED));
    EQUAL(reading(session, most_posted), 1);
    take(rank, 3);

    number value = 0;
    EQUAL(MPI_T_pvar_start(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    EQUAL(MPI_T_pvar_stop(session, posted), MPI_T_ERR_PVAR_NO_STARTSTOP);
    EQUAL(MPI_T_pvar_reset(session, posted), MPI_T_ERR_PVAR_NO_WRITE);
    EQUAL(MPI_T_pvar_write(session, posted, &value), MPI_T_ERR_PVAR_NO_WRITE);
    EQUAL(MPI_T_pvar_readreset(session, posted, &value), MPI_T_ERR_PVAR_NO_ATOMIC);
}

static void send_some(int count) {
    for (int i = 0; i < count; i++) {
        OK(MPI_Send(payload, 8, MPI_BYTE, rank, 0, WORLD));
        take(rank, 0);
    }
}

CASE(sessions_do_not_disturb_each_other) {
    number value;
    int index, count;
    begin(MPI_THREAD_SINGLE);
    MPI_T_pvar_session other = new_session(), stale = other;
    MPI_T_pvar_handle own = gauge(session, "short_sends", COUNTER);
    MPI_T_pvar_handle others = gauge(other, "short_sends", COUNTER), freed = others;
    OK(MPI_T_pvar_start(session, own));
    send_some(1);
    OK(MPI_T_pvar_start(other, others));
    OK(MPI_T_pvar_start(session, own));
    send_some(2);
    OK(MPI_T_pvar_readreset(session, own, &value));
    EQUAL(value, 3);
    send_some(4);
    OK(MPI_T_pvar_stop(other, ALL));
    send_some(8);
    CHECK(reading(session, own) == 12 && reading(other, others) == 6);
    OK(MPI_T_pvar_write(other, others, &(number){100}));
    OK(MPI_T_pvar_start(other, others));
    OK(MPI_T_pvar_reset(session, ALL));
    send_some(1);
    CHECK(reading(session, own) == 1 && reading(other, others) == 101);

    EQUAL(MPI_T_pvar_read(session, others, &value), MPI_T_ERR_INVALID_HANDLE);
    EQUAL(MPI_T_pvar_read(session, ALL, &value), MPI_T_ERR_INVALID_HANDLE);
    EQUAL(MPI_T_pvar_write(session, ALL, &value), MPI_T_ERR_INVALID_HANDLE);
    EQUAL(MPI_T_pvar_read(session, own, NULL), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_pvar_get_index("short_sends", LEVEL, &index), MPI_T_ERR_INVALID_NAME);
    EQUAL(MPI_T_pvar_handle_alloc(session, -1, NULL, &own, &count), MPI_T_ERR_INVALID_INDEX);
    OK(MPI_T_pvar_handle_free(other, &others));
    CHECK(others == MPI_T_PVAR_HANDLE_NULL);
    EQUAL(MPI_T_pvar_start(other, freed), MPI_T_ERR_INVALID_HANDLE);
    OK(MPI_T_pvar_session_free(&other));
    CHECK(other == MPI_T_PVAR_SESSION_NULL);
    EQUAL(MPI_T_pvar_start(stale, ALL), MPI_T_ERR_INVALID_SESSION);
    EQUAL(MPI_T_pvar_session_free(&other), MPI_T_ERR_INVALID_SESSION);
}

BARE_CASE(every_variable_is_what_it_says) {
    int count;
    begin(MPI_THREAD_SINGLE);
    OK(MPI_T_pvar_get_num(&count));
    for (int i = 0, class, bind, fixed, continuous, atomic; i < count; i++) {
        char name[64], text[256];
        MPI_Datatype type;
        number value = 1;
        OK(MPI_T_pvar_get_info(i, name, &(int){64}, NULL, &class, &type, NULL, text, &(int){256},
                               &bind, &fixed, &continuous, &atomic));
        CHECK(type == (class == MPI_T_PVAR_CLASS_TIMER ? MPI_DOUBLE : MPI_UNSIGNED_LONG_LONG));
        CHECK(bind == MPI_T_BIND_NO_OBJECT && text[0]);
        MPI_T_pvar_handle handle = gauge(session, name, class);
        EQUAL(reading(session, handle), 0);
        EQUAL(MPI_T_pvar_start(session, handle) != MPI_SUCCESS, continuous);
        EQUAL(MPI_T_pvar_reset(session, handle) != MPI_SUCCESS, fixed);
        EQUAL(MPI_T_pvar_readreset(session, handle, &value) == MPI_SUCCESS, atomic);
        printf("%s\n", name);
    }
}

static double seconds(MPI_T_pvar_handle timer) {
    double value;
    OK(MPI_T_pvar_readreset(session, timer, &value));
    return value;
}

CASE(each_phase_is_timed) {
    enum { PROTOCOL, COPY, REDUCTION, WAIT, FILES };
    const char *names[] = {"protocol_time", "copy_time", "reduction_time", "wait_time", "file_time"};
    MPI_T_pvar_handle timers[5];
    begin(MPI_THREAD_SINGLE);
    for (int i = 0; i < 5; i++) timers[i] = gauge(session, names[i], MPI_T_PVAR_CLASS_TIMER);
    double began = MPI_Wtime(), spent[5], total = 0;
    OK(MPI_T_pvar_start(session, ALL));
    for (int i = 0; i < 5; i++) CHECK(seconds(timers[i]) == 0);

    /* The sleep is the program's own time, and a rendezvous has to wait for the other end. */
    usleep(2000);
    if (rank == 0) OK(MPI_Ssend(payload, 100000, MPI_BYTE, 1, 0, WORLD));
    else take(0, 0);
    double elapsed = MPI_Wtime() - began;
    for (int i = 0; i < 5; i++) total += spent[i] = seconds(timers[i]);
    CHECK(spent[PROTOCOL] > 0 && spent[COPY] > 0 && spent[WAIT] > 0);
    CHECK(spent[REDUCTION] == 0 && spent[FILES] == 0 && total <= elapsed - 0.002);

    OK(MPI_Allreduce(MPI_IN_PLACE, payload, 1000, MPI_INT, MPI_SUM, WORLD));
    CHECK(seconds(timers[REDUCTION]) > 0);
    MPI_File file;
    sprintf(payload, "/tmp/rondo-tools-%d", getpid());
    int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
    OK(MPI_File_open(MPI_COMM_SELF, payload, mode, MPI_INFO_NULL, &file));
    OK(MPI_File_write(file, payload, 1000, MPI_BYTE, IGNORED));
    OK(MPI_File_close(&file));
    CHECK(seconds(timers[FILES]) > 0);

    OK(MPI_T_pvar_stop(session, ALL));
    OK(MPI_T_pvar_write(session, timers[PROTOCOL], &(double){1.5}));
    EQUAL(MPI_T_pvar_write(session, timers[PROTOCOL], &(double){-1}), MPI_T_ERR_INVALID);
    EQUAL(MPI_T_pvar_write(session, timers[PROTOCOL], &(double){1e300}), MPI_T_ERR_INVALID);
    double nan = __builtin_nan("");
    EQUAL(MPI_T_pvar_write(session, timers[PROTOCOL], &nan), MPI_T_ERR_INVALID);
    OK(MPI_Barrier(WORLD));
    CHECK(seconds(timers[PROTOCOL]) == 1.5);
}

static atomic_int stage;

static void await_stage(int wanted) {
    while (stage < wanted) usleep(100);
}

/* It never makes an MPI call, and the rank's engine has no lock. */
static void *sample(void *unused) {
    number value;
    MPI_T_pvar_handle sends = gauge(session, "short_sends", COUNTER);
    MPI_T_pvar_handle length = gauge(session, "unexpected_queue_length", LEVEL);
    OK(MPI_T_pvar_start(session, sends));
    EQUAL(MPI_T_pvar_read(session, length, &value), MPI_T_ERR_NOT_ACCESSIBLE);
    stage = 1;
    await_stage(2);
    CHECK(reading(session, sends) == 1 && reading(session, length) == 2);
    OK(MPI_T_pvar_handle_free(session, &length));
    stage = 3;
    while (stage < 4) CHECK(reading(session, sends) <= 2001);
    EQUAL(reading(session, sends), 2001);
    stage = 5;
    while (stage < 6) OK(MPI_T_pvar_stop(session, sends) || MPI_T_pvar_start(session, sends));
    return unused;
}

CASE(another_thread_may_sample_a_rank_that_has_no_lock) {
    pthread_t sampler;
    leave_unexpected(8, 1);
    begin(MPI_THREAD_MULTIPLE);
    pthread_create(&sampler, NULL, sample, NULL);
    await_stage(1);
    leave_unexpected(8, 2);
    for (int next = 2; next < 6; next += 2) {
        stage = next;
        await_stage(next + 1);
        send_some(2000);
    }
    stage = 6;
    pthread_join(sampler, NULL);
    take(rank, 1), take(rank, 2);
}

static void *send_and_count(void *tag) {
    MPI_T_pvar_session own = new_session();
    for (int i = 0; i < 200; i++) {
        MPI_T_pvar_handle handle = gauge(own, "short_sends", COUNTER);
        OK(MPI_T_pvar_start(own, handle));
        OK(MPI_Send(NULL, 0, MPI_BYTE, rank, (long)tag, WORLD));
        CHECK(reading(own, handle) >= 1);
        OK(MPI_T_pvar_handle_free(own, &handle));
        OK(MPI_Recv(NULL, 0, MPI_BYTE, rank, (long)tag, WORLD, IGNORED));
    }
    return NULL;
}

THREADED_CASE(threads_start_and_stop_at_once) {
    pthread_t threads[4];
    begin(MPI_THREAD_MULTIPLE);
    MPI_T_pvar_handle all = gauge(session, "short_sends", COUNTER);
    /* In the first pass the probe goes on and off all the time. */
    for (int pass = 0; pass < 2; pass++) {
        if (pass == 1) OK(MPI_T_pvar_start(session, all));
        for (long i = 0; i < 4; i++) pthread_create(&threads[i], NULL, send_and_count, (void *)i);
        for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    }
    EQUAL(reading(session, all), 800);
}
