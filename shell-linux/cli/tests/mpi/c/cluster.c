/* What is particular to a job of several nodes. cluster.rs starts these under Hydra. */
#define _GNU_SOURCE
#include "check.h"

#include <signal.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define IGNORE MPI_STATUS_IGNORE
enum { MIB = 1 << 20 };

static char data[32 * MIB];

static int number(const char *name) { return atoi(getenv(name)); }

/* For each rank, the lowest rank that it shares memory with. */
CASE(print_nodes) {
    MPI_Comm node;
    int lowest, all[64];
    OK(MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Allreduce(&rank, &lowest, 1, MPI_INT, MPI_MIN, node));
    OK(MPI_Gather(&lowest, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD));
    for (int at = 0; rank == 0 && at < size; at++) printf("%d", all[at]);
}

CASE(print_whether_libfabric_is_loaded) {
    char line[4096];
    int loaded = 0;
    for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);)
        loaded |= strstr(line, "/libfabric.so") != NULL;
    printf("%d", loaded);
}

/* The other ranks do not exist, so it cannot finalize. */
BARE_CASE(print_memory_after_start) {
    char line[256];
    OK(MPI_Init(NULL, NULL));
    for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof line, status);)
        if (strstr(line, "RssAnon") || strstr(line, "RssShmem")) fputs(line, stderr);
    _exit(0);
}

/* Rank 0 sends rank 1 a large message 20 times, from memory of the kind in $MEMORY. Halfway, it
 * frees that memory and takes it anew. */
CASE(sends_one_buffer_often) {
    int is_own = !strcmp(getenv("MEMORY"), "alloc_mem");
    for (int half = 0; half < 2; half++) {
        char *buffer = is_own ? NULL : malloc(MIB);
        if (is_own) OK(MPI_Alloc_mem(MIB, MPI_INFO_NULL, &buffer));
        for (int round = 10 * half; round < 10 * half + 10; round++) {
            if (rank == 0) OK(MPI_Send(memset(buffer, round, MIB), MIB, MPI_BYTE, 1, 0, WORLD));
            if (rank == 1) OK(MPI_Recv(buffer, MIB, MPI_BYTE, 0, 0, WORLD, IGNORE));
            EQUAL(buffer[MIB - 1], round);
        }
        if (is_own) OK(MPI_Free_mem(buffer));
        else free(buffer);
    }
}

/* More of the largest eager messages over TCP than their receiver has posted buffers for. */
CASE(floods_an_absent_rank) {
    enum { BYTES = 64 << 10, MESSAGES = 100 };
    if (rank == 0) usleep(300000);
    for (int number = 0; number < MESSAGES; number++) {
        if (rank != 0) OK(MPI_Send(memset(data, number + rank, BYTES), BYTES, MPI_BYTE, 0, 0, WORLD));
        for (int from = 1; rank == 0 && from < size; from++) {
            OK(MPI_Recv(data, BYTES, MPI_BYTE, from, 0, WORLD, IGNORE));
            CHECK(data[0] == number + from && data[BYTES - 1] == number + from);
        }
    }
}

/* The job succeeds, although no exit handler runs. */
BARE_CASE(leaves_abruptly_after_finalize) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Finalize());
    CHECK(write(1, "+", 1) == 1);
    _exit(0);
}

static void run_again(void) {
    char command[64];
    snprintf(command, sizeof command, "/proc/%d/exe print_nodes; exit", getpid());
    EQUAL(system(command), 0);
}

/* The first and the last rank run this program again, with the variables that the launcher has set,
   before and after they finalize. Each of those jobs prints one 0. */
BARE_CASE(runs_itself) {
    OK(MPI_Init(NULL, NULL));
    OK(MPI_Comm_rank(WORLD, &rank));
    OK(MPI_Comm_size(WORLD, &size));
    if (rank == 0 || rank == size - 1) run_again();
    OK(MPI_Barrier(WORLD));
    OK(MPI_Finalize());
    if (rank == 0 || rank == size - 1) run_again();
}

CASE(print_appnum) {
    int *appnum, is_set, all[64];
    OK(MPI_Comm_get_attr(WORLD, MPI_APPNUM, &appnum, &is_set));
    CHECK(is_set);
    OK(MPI_Gather(appnum, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD));
    for (int at = 0; rank == 0 && at < size; at++) printf("%d", all[at]);
}

CASE(broadcasts_once) {
    int bytes = number("BYTES"), root = number("ROOT");
    for (int at = 0; rank == root && at < bytes; at++) data[at] = at % 127;
    OK(MPI_Bcast(data, bytes, MPI_BYTE, root, WORLD));
    for (int at = 0; at < bytes; at++) EQUAL(data[at], at % 127);
}

/* Rank 0 waits for each of the others, near or far, for long enough to fall asleep. Then it sends
 * them more than there is room for, and must wake when room comes back. */
CASE(a_sleeper_hears_every_kind_of_peer) {
    OK(MPI_Alltoall(data, 1, MPI_BYTE, data + MIB, 1, MPI_BYTE, WORLD));
    clock_t start = clock();
    for (int peer = 1; peer < size; peer++) {
        if (rank == 0) OK(MPI_Sendrecv(data, 0, MPI_BYTE, peer, 0, data, 1, MPI_BYTE, peer, 0, WORLD, IGNORE));
        if (rank != peer) continue;
        OK(MPI_Recv(data, 0, MPI_BYTE, 0, 0, WORLD, IGNORE));
        usleep(300000);
        OK(MPI_Send(data, 1, MPI_BYTE, 0, 0, WORLD));
    }
    /* A rank that polled throughout would have used 0.3 s for each peer. */
    CHECK(clock() - start < CLOCKS_PER_SEC / 10 * (size - 1));
    if (rank != 0) usleep(100000);
    for (int message = 0; message < 1000; message++) {
        for (int peer = 1; rank == 0 && peer < size; peer++) OK(MPI_Send(data, 100, MPI_BYTE, peer, 0, WORLD));
        if (rank != 0) OK(MPI_Recv(data, 100, MPI_BYTE, 0, 0, WORLD, IGNORE));
    }
}

/* Rank 0 stays out of MPI until rank 1 has made the file $ARRIVED. */
CASE(a_message_arrives_while_its_sender_computes) {
    MPI_Request request;
    OK(MPI_Barrier(WORLD));
    if (rank == 0) {
        data[sizeof data - 1] = 42;
        OK(MPI_Isend(data, sizeof data, MPI_BYTE, 1, 0, WORLD, &request));
        while (access(getenv("ARRIVED"), F_OK) != 0) usleep(1000);
        OK(MPI_Wait(&request, IGNORE));
    } else {
        OK(MPI_Recv(data, sizeof data, MPI_BYTE, 0, 0, WORLD, IGNORE));
        EQUAL(data[sizeof data - 1], 42);
        fclose(fopen(getenv("ARRIVED"), "w"));
    }
}

BARE_CASE(signals_stay_the_programs) {
    sigset_t wanted;
    int got;
    signal(SIGINT, SIG_IGN);
    OK(MPI_Init(NULL, NULL));
    CHECK(signal(SIGINT, SIG_DFL) == SIG_IGN && signal(SIGSEGV, SIG_DFL) == SIG_DFL);
    /* If a thread of the library could take this signal, it would end the process. */
    sigemptyset(&wanted), sigaddset(&wanted, SIGUSR1), sigprocmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    usleep(20000);
    EQUAL(sigwait(&wanted, &got), 0);
    OK(MPI_Finalize());
}

/* Rank 0 prints what it was told of fork safety. */
CASE(forks) {
    const char *names[] = {"FI_EFA_FORK_SAFE", "CXI_FORK_SAFE", "CXI_FORK_SAFE_HP"};
    int status;
    if (fork() == 0) _exit(0);
    CHECK(wait(&status) > 0 && status == 0);
    OK(MPI_Barrier(WORLD));
    for (int at = 0; rank == 0 && at < LENGTH(names); at++) printf("%s", getenv(names[at]) ?: "-");
}

static void finalize(void) { OK(MPI_Finalize()); }

/* This handler runs after any that the library registers. */
BARE_CASE(an_exit_handler_may_finalize) {
    atexit(finalize);
    OK(MPI_Init(NULL, NULL));
}

/* Every rank prints its process id. The last then ends as $HOW says, while the others wait for it. */
CASE(loses_a_rank) {
    printf("process %d\n", getpid());
    OK(MPI_Alltoall(data, 1, MPI_BYTE, data + MIB, 1, MPI_BYTE, WORLD));
    if (rank == size - 1 && !strcmp(getenv("HOW"), "abort")) MPI_Abort(WORLD, 42);
    if (rank == size - 1 && !strcmp(getenv("HOW"), "exit")) exit(3);
    if (rank == size - 1) raise(SIGKILL);
    OK(MPI_Recv(data, 1, MPI_BYTE, size - 1, 0, WORLD, IGNORE));
}
