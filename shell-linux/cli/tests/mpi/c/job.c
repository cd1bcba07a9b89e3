/* Programs that end badly, hang or run in odd places. The tests in job/ watch what the launcher does. */
#define _GNU_SOURCE
#include "check.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
#define MIB (1 << 20)

static char data[MIB], more[MIB];

static void say(const char *text) { CHECK(write(1, text, strlen(text)) > 0); }

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static void alltoall(int count) {
    int *out = malloc(sizeof(int) * count * size), *in = malloc(sizeof(int) * count * size);
    for (int at = 0; at < count * size; at++) out[at] = rank * size + at / count;
    OK(MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, WORLD));
    for (int at = 0; at < count * size; at++) EQUAL(in[at], at / count * size + rank);
    free(out), free(in);
}

CASE(works) {
    int ranks = 1;
    alltoall(size > 32 ? 2 : 32768);
    OK(MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, WORLD));
    if (rank == 0) printf("%d ranks\n", ranks);
}

/* Endings */

CASE(ends_as_told) {
    const char *how = getenv("HOW");
    printf("rank %d was here\n", rank);
    OK(MPI_Barrier(WORLD));
    if (rank == 1 && !strcmp(how, "abort")) printf("last words"), MPI_Abort(WORLD, 42);
    if (rank == 1 && !strcmp(how, "abort256")) MPI_Abort(WORLD, 256);
    if (rank == 1 && !strcmp(how, "crash")) raise(SIGSEGV);
    if (rank == 1 && !strcmp(how, "kill")) raise(SIGKILL);
    if (rank == 1) exit(atoi(how));
    signal(SIGTERM, SIG_IGN);
    for (;;) pause();
}

BARE_CASE(fails_after_finalize) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    OK(MPI_Finalize());
    if (rank == 1) exit(7);
    usleep(400000);
    puts("the results are written");
}

CASE(never_ends) {
    OK(MPI_Barrier(WORLD));
    if (rank == 0) say("ready\n");
    for (;;) alltoall(100);
}

static void note_signal(int signal) { say(signal == SIGUSR1 ? "SIGUSR1\n" : "SIGTERM\n"); }

CASE(notes_signals) {
    signal(SIGUSR1, note_signal), signal(SIGTERM, note_signal);
    OK(MPI_Barrier(WORLD));
    if (rank == 0) say("ready\n");
    for (;;) pause();
}

static void write_checkpoint(int signal) {
    sleep(3), say("written\n"), _exit(128 + signal);
}

CASE(writes_a_checkpoint) {
    if (rank < 2) signal(SIGTERM, write_checkpoint);
    OK(MPI_Barrier(WORLD));
    if (rank == 0) say("ready\n");
    for (;;) pause();
}

CASE(prompts) {
    int number = 0;
    if (rank == 0) printf("number? "), EQUAL(scanf("%d", &number), 1);
    else EQUAL(getchar(), EOF);
    OK(MPI_Bcast(&number, 1, MPI_INT, 0, WORLD));
    if (rank == 1) printf("rank 1 has %d\n", number);
}

/* Hangs */

static void send_then_receive(int bytes) {
    OK(MPI_Send(data, bytes, MPI_BYTE, (rank + 1) % size, 7, WORLD));
    OK(MPI_Recv(more, bytes, MPI_BYTE, (rank + size - 1) % size, 7, WORLD, IGNORE));
}

CASE(sends_much_first) { send_then_receive(MIB); }

CASE(sends_little_first) { send_then_receive(8); }

CASE(sends_synchronously_first) { OK(MPI_Ssend(data, MIB, MPI_BYTE, 1 - rank, 7, WORLD)); }

CASE(mistakes_the_tag) {
    MPI_Request unrelated;
    OK(MPI_Irecv(more, 1, MPI_BYTE, 2, 99, MPI_COMM_WORLD, &unrelated));
    if (rank == 0) OK(MPI_Send(data, 4, MPI_BYTE, 1, 8, WORLD));
    if (rank == 1) OK(MPI_Recv(data, 4, MPI_BYTE, 0, 7, WORLD, IGNORE));
}

THREADED_CASE(probes_another_communicator) {
    MPI_Comm twin;
    OK(MPI_Comm_dup(WORLD, &twin));
    OK(MPI_Comm_set_name(twin, "the twin"));
    if (rank == 0) OK(MPI_Send(data, 4, MPI_BYTE, 1, 7, WORLD));
    if (rank == 1) OK(MPI_Probe(MPI_ANY_SOURCE, 7, twin, IGNORE));
}

CASE(skips_a_collective) {
    const char *how = getenv("HOW");
    MPI_Request request;
    if (rank == 2) return;
    if (!strcmp(how, "MPI_Barrier")) MPI_Barrier(WORLD);
    if (!strcmp(how, "MPI_Allreduce")) MPI_Allreduce(data, more, 10, MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(how, "MPI_Wait")) MPI_Ibarrier(WORLD, &request), MPI_Wait(&request, IGNORE);
}

static void *send_late(void *unused) {
    usleep(1500000);
    OK(MPI_Send(data, 1, MPI_BYTE, 1 - rank, 0, WORLD));
    return unused;
}

THREADED_CASE(another_thread_is_slow) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, send_late, NULL), 0);
    OK(MPI_Recv(more, 1, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE));
    EQUAL(pthread_join(thread, NULL), 0);
}

/* Rank 1 is stopped in its sleep, with a message waiting for it, and rank 0 waits for the answer. */
CASE(a_rank_is_stopped) {
    int process = getpid();
    OK(MPI_Bcast(&process, 1, MPI_INT, 1, WORLD));
    if (rank == 0) {
        usleep(500000), kill(process, SIGSTOP);
        if (fork() == 0) usleep(1500000), kill(process, SIGCONT), _exit(0);
        OK(MPI_Send(data, 1, MPI_BYTE, 1, 0, WORLD));
    }
    OK(MPI_Recv(more, 1, MPI_BYTE, 1 - rank, 0, WORLD, IGNORE));
    if (rank == 1) OK(MPI_Send(data, 1, MPI_BYTE, 0, 0, WORLD));
}

CASE(waiting_is_cheap) {
    double before = cpu_seconds();
    if (rank == 0) sleep(2);
    OK(MPI_Barrier(WORLD));
    CHECK(cpu_seconds() - before < 0.02);
}

CASE(a_crowd_does_not_spin) {
    double before = cpu_seconds();
    for (int barrier = 0; barrier < 10000; barrier++) OK(MPI_Barrier(WORLD));
    /* A time slice for each would be 10 s and more. */
    CHECK(cpu_seconds() - before < 3);
}

CASE(is_busy_in_three_ways) {
    MPI_Request request;
    OK(MPI_Barrier(WORLD));
    if (rank == 0) say("ready\n"), pause();
    if (rank == 1) OK(MPI_Recv(data, 1, MPI_BYTE, 0, 5, WORLD, IGNORE));
    OK(MPI_Irecv(data, 1, MPI_BYTE, 1, 6, WORLD, &request));
    for (int done = 0; !done; usleep(100)) OK(MPI_Test(&request, &done, IGNORE));
}

CASE(disagrees_as_told) {
    const char *how = getenv("HOW");
    int odd = rank == 1;
    MPI_Request request;
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
    if (!strcmp(how, "kind")) odd ? MPI_Barrier(WORLD) : MPI_Bcast(data, 0, MPI_INT, 0, WORLD);
    if (!strcmp(how, "root")) MPI_Bcast(data, 1, MPI_INT, odd, WORLD);
    if (!strcmp(how, "size")) MPI_Bcast(data, 1 + odd, MPI_INT, 0, WORLD);
    if (!strcmp(how, "type")) MPI_Allreduce(data, more, 1, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, WORLD);
    if (!strcmp(how, "operation")) {
        MPI_Iallreduce(data, more, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    }
}

/* Rank 1 cannot enter the barrier until rank 0 has gone on past the start of it. */
CASE(a_nonblocking_collective_does_not_block) {
    MPI_Request request;
    if (rank == 1) OK(MPI_Recv(data, 1, MPI_BYTE, 0, 0, WORLD, IGNORE));
    OK(MPI_Ibarrier(WORLD, &request));
    if (rank == 0) OK(MPI_Send(data, 1, MPI_BYTE, 1, 0, WORLD));
    OK(MPI_Wait(&request, IGNORE));
}

/* Odd places */

static void deny_single_copy(void) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {LENGTH(rules), rules};
    EQUAL(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    EQUAL(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

CASE(single_copy_is_denied_at_once) { deny_single_copy(), alltoall(MIB); }

CASE(single_copy_is_denied_later) { alltoall(MIB), deny_single_copy(), alltoall(MIB); }
