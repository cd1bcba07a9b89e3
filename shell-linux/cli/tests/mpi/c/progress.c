/* What moves while a rank is away from MPI. A rank stays away until another has made a file in
 * $PLACE, which that one does only when its own calls have returned. So a failure is a hang. */
#define _GNU_SOURCE
#include "check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
enum { KIB = 1 << 10, MIB = 1 << 20, MANY = 10000 };

static unsigned char data[64 * MIB];
static MPI_Request requests[MANY];

static const char *path(const char *name, int round) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s-%d", getenv("PLACE"), name, round);
    return path;
}

static void tell(const char *name, int round) { fclose(fopen(path(name, round), "w")); }

static void stay_away_until(const char *name, int round) {
    while (access(path(name, round), F_OK) != 0) usleep(1000);
}

static void fill(int bytes, int round) {
    for (int at = 0; at < bytes; at++) data[at] = at % 251 + round;
}

static void is_filled(int bytes, int round) {
    for (int at = 0; at < bytes; at++) EQUAL(data[at], (unsigned char)(at % 251 + round));
}

static int threads(void) {
    struct stat tasks;
    EQUAL(stat("/proc/self/task", &tasks), 0);
    return tasks.st_nlink - 2;
}

/* $DENY names a system call that fails, as in a container. */
__attribute__((constructor)) static void deny(void) {
    const char *name = getenv("DENY");
    if (!name) return;
    int call = !strcmp(name, "membarrier") ? SYS_membarrier
               : !strcmp(name, "clone")    ? SYS_clone
                                           : SYS_process_vm_readv;
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call == SYS_clone ? SYS_clone3 : call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {LENGTH(filter), filter};
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/* Eight ranks get 256 KiB at a time, and more get 32 KiB. */
CASE(busy_workers_do_not_hold_up_a_waiting_one) {
    int bytes = size <= 8 ? 256 * KIB : 32 * KIB, sent = 0;
    fill(bytes, 0);
    if (rank == 0) {
        for (int worker = 2; worker < size; worker++)
            for (int i = 0; i < 2; i++)
                OK(MPI_Isend(data, bytes, MPI_BYTE, worker, 0, WORLD, &requests[sent++]));
        OK(MPI_Send(data, 100, MPI_BYTE, 1, 0, WORLD));
        OK(MPI_Send(data, bytes, MPI_BYTE, 1, 0, WORLD));
        OK(MPI_Waitall(sent, requests, MPI_STATUSES_IGNORE));
        return;
    }
    if (rank != 1) stay_away_until("received", 0);
    for (int i = 0; i < 2; i++) {
        memset(data, 0, bytes);
        OK(MPI_Recv(data, bytes, MPI_BYTE, 0, 0, WORLD, IGNORE));
        is_filled(rank == 1 && i == 0 ? 100 : bytes, 0);
    }
    if (rank == 1) tell("received", 0);
}

/* Rank 0 and rank 1 move `count` messages. The one that is `away` only starts its half. */
static void transfer(int away, int count, int bytes, MPI_Datatype type) {
    static int round;
    int each = type == MPI_BYTE ? bytes : 1;
    round++;
    fill(count * bytes, rank == 0 ? round : 0);
    if (rank == 1 - away) stay_away_until("started", round);
    for (int i = 0; i < count; i++) {
        void *part = data + i * bytes;
        if (rank == 0 && away == 0) OK(MPI_Isend(part, each, type, 1, i, WORLD, &requests[i]));
        if (rank == 0 && away == 1) OK(MPI_Send(part, each, type, 1, i, WORLD));
        if (rank == 1 && away == 0) OK(MPI_Recv(part, each, type, 0, i, WORLD, IGNORE));
        if (rank == 1 && away == 1) OK(MPI_Irecv(part, each, type, 0, i, WORLD, &requests[i]));
    }
    if (rank == 1 - away) tell("done", round);
    if (rank == away) {
        tell("started", round);
        stay_away_until("done", round);
        OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
    }
    if (rank < 2) is_filled(count * bytes, round);
}

/* The rank that is away makes its request before the other does, and leaves at once. */
CASE(partitions_move_while_either_end_is_away) {
    for (int away = 0; away < 2 && rank < 2; away++) {
        MPI_Info none = MPI_INFO_NULL;
        fill(MIB, rank == 0 ? away : 9);
        if (rank != away) stay_away_until("started", away);
        if (rank == 0) OK(MPI_Psend_init(data, 4, MIB / 4, MPI_BYTE, 1, 0, WORLD, none, requests));
        if (rank == 1) OK(MPI_Precv_init(data, 1, MIB, MPI_BYTE, 0, 0, WORLD, none, requests));
        OK(MPI_Start(requests));
        if (rank == 0) OK(MPI_Pready_range(0, 3, requests[0]));
        if (rank == away) tell("started", away), stay_away_until("done", away);
        for (int arrived = rank == 0; !arrived;) OK(MPI_Parrived(requests[0], 0, &arrived));
        OK(MPI_Wait(requests, IGNORE));
        if (rank != away) tell("done", away);
        is_filled(MIB, away);
        OK(MPI_Request_free(requests));
    }
}

/* Two halves that change places, so that the bytes do not lie in order. */
static MPI_Datatype swapped(int bytes) {
    MPI_Datatype type;
    OK(MPI_Type_create_indexed_block(2, bytes / 2, (int[]){bytes / 2, 0}, MPI_BYTE, &type));
    OK(MPI_Type_commit(&type));
    return type;
}

CASE(large_sends_arrive_while_their_sender_is_away) {
    transfer(0, 1, 256 * KIB + 1, MPI_BYTE);
    transfer(0, 1, MIB, MPI_BYTE);
    transfer(0, 1, 64 * MIB, MPI_BYTE);
}

CASE(queued_sends_arrive_while_their_sender_is_away) {
    transfer(0, 6, 200 * KIB, MPI_BYTE);
    transfer(0, 1000, 8, MPI_BYTE);
    transfer(0, 1, 4 * MIB, swapped(4 * MIB));
}

CASE(sends_return_while_their_receiver_is_away) {
    transfer(1, 1, MIB, MPI_BYTE);
    transfer(1, MANY, 8, MPI_BYTE);
    transfer(1, 1, 4 * MIB, swapped(4 * MIB));
}

CASE(collectives_finish_while_a_rank_is_away) {
    int *numbers = (int *)data, count = MIB / sizeof *numbers, round = 0;
    MPI_Request persistent;
    OK(MPI_Allreduce_init(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &persistent));
    for (int away = 0; away < size; away++) {
        for (int form = 0; form < 3; form++) {
            MPI_Request request = persistent;
            for (int at = 0; at < count; at++) numbers[at] = form || rank == 0 ? at : -1;
            if (form == 0) OK(MPI_Ibcast(numbers, count, MPI_INT, 0, WORLD, &request));
            if (form == 1) OK(MPI_Iallreduce(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_SUM, WORLD, &request));
            if (form == 2) OK(MPI_Start(&request));
            for (int other = 0; rank == away && other < size; other++)
                if (other != away) stay_away_until("done", round + other);
            OK(MPI_Wait(&request, IGNORE));
            tell("done", round + rank);
            round += size;
            for (int at = 0; at < count; at++) EQUAL(numbers[at], form ? at * size : at);
        }
    }
    OK(MPI_Request_free(&persistent));
}

CASE(a_send_is_cancelled_while_its_receiver_is_away) {
    MPI_Status status;
    int cancelled, bytes;
    OK(MPI_Barrier(WORLD));
    if (rank == 0) {
        stay_away_until("away", 0);
        OK(MPI_Issend(data, 8, MPI_BYTE, 1, 0, WORLD, requests));
        OK(MPI_Cancel(requests));
        OK(MPI_Wait(requests, &status));
        OK(MPI_Test_cancelled(&status, &cancelled));
        CHECK(cancelled);
        tell("cancelled", 0);
        OK(MPI_Send(data, 1, MPI_BYTE, 1, 0, WORLD));
    } else if (rank == 1) {
        tell("away", 0);
        stay_away_until("cancelled", 0);
        OK(MPI_Recv(data, 8, MPI_BYTE, 0, 0, WORLD, &status));
        OK(MPI_Get_count(&status, MPI_BYTE, &bytes));
        EQUAL(bytes, 1);
    }
}

CASE(two_ranks_among_many_buffer_400_kb) {
    if (rank > 1) return;
    fill(400000, rank);
    for (int i = 0; i < 100; i++) OK(MPI_Send(data + i * 4000, 4000, MPI_BYTE, 1 - rank, 0, WORLD));
    for (int i = 0; i < 100; i++) OK(MPI_Recv(data + i * 4000, 4000, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE));
    is_filled(400000, 1 - rank);
}

/* Each rank is away for a while with work under way, but waits for nobody there. */
CASE(transfers_end_in_their_waits) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    fill(4 * MIB, rank);
    memcpy(data + 4 * MIB, data, 4 * MIB);
    OK(MPI_Irecv(data, 4 * MIB, MPI_BYTE, previous, 0, WORLD, &requests[0]));
    OK(MPI_Isend(data + 4 * MIB, 4 * MIB, MPI_BYTE, next, 0, WORLD, &requests[1]));
    usleep(rank * 30000);
    OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    is_filled(4 * MIB, previous);
    printf("%d", threads());
}

static pthread_t main_thread;

static void add(void *from, void *into, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int at = 0; at < *count; at++) ((int *)into)[at] += ((int *)from)[at];
}

/* The helper of rank 1 carries a message that was sent after the reduction began. */
CASE(a_users_operation_waits_for_its_rank) {
    static int numbers[100000];
    MPI_Op op;
    main_thread = pthread_self();
    OK(MPI_Op_create(add, 1, &op));
    for (int at = 0; at < LENGTH(numbers); at++) numbers[at] = at;
    OK(MPI_Iallreduce(MPI_IN_PLACE, numbers, LENGTH(numbers), MPI_INT, op, WORLD, &requests[1]));
    transfer(1, 1, 4 * MIB, MPI_BYTE);
    OK(MPI_Wait(&requests[1], IGNORE));
    for (int at = 0; at < LENGTH(numbers); at++) EQUAL(numbers[at], at * size);
}

CASE(blocking_calls_start_no_thread) {
    MPI_Message message;
    OK(MPI_Sendrecv(data, MIB, MPI_BYTE, 1 - rank, 0, data + MIB, MIB, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE));
    OK(MPI_Allreduce(MPI_IN_PLACE, data, MIB, MPI_INT, MPI_SUM, WORLD));
    if (rank == 0) OK(MPI_Ssend(data, MIB, MPI_BYTE, 1, 0, WORLD));
    if (rank == 1) OK(MPI_Mprobe(0, 0, WORLD, &message, IGNORE));
    if (rank == 1) OK(MPI_Mrecv(data, MIB, MPI_BYTE, &message, IGNORE));
    EQUAL(threads(), 1);
}

BARE_CASE(the_helper_takes_no_signal_and_outlives_no_fork_or_finalize) {
    sigset_t wanted;
    int got;
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    transfer(1, 1, MIB, MPI_BYTE);
    EQUAL(threads(), 1 + rank);
    /* If the helper could take this signal, it would end the process. */
    sigemptyset(&wanted), sigaddset(&wanted, SIGUSR1), sigprocmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    if (fork() == 0) exit(0);
    CHECK(wait(&got) > 0 && got == 0);
    transfer(1, 1, MIB, MPI_BYTE);
    EQUAL(sigwait(&wanted, &got), 0);
    OK(MPI_Finalize());
    /* The kernel lets a join return a moment before it forgets the thread. */
    while (threads() != 1) usleep(1000);
}

static void deadlock(void) {
    transfer(1, 1, MIB, MPI_BYTE);
    OK(MPI_Irecv(data, 1, MPI_BYTE, 1 - rank, 7, WORLD, requests));
    OK(MPI_Wait(requests, IGNORE));
}

CASE(deadlocks_with_a_helper) { deadlock(); }
THREADED_CASE(deadlocks_with_threads_and_a_helper) { deadlock(); }

THREADED_CASE(the_helper_shares_the_lock_of_threads) {
    transfer(0, 1000, 8, MPI_BYTE);
    transfer(1, 1, 4 * MIB, MPI_BYTE);
}

/* The helper of rank 1 sends its share, which it cannot do before rank 0 has begun. */
CASE(scans_while_a_rank_is_away) {
    int sum = 1;
    if (rank != 1) stay_away_until("started", 0);
    OK(MPI_Iscan(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, requests));
    if (rank == 1) tell("started", 0), stay_away_until("done", 2);
    OK(MPI_Wait(requests, IGNORE));
    tell("done", rank);
    EQUAL(sum, rank + 1);
}
