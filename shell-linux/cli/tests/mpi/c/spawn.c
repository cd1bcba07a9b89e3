/* Spawning. The children run the same case as their parents, and tell themselves apart by parent(). */
#define _GNU_SOURCE
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "check.h"

#define SELF MPI_COMM_SELF
#define SPAWN(ranks, comm) spawn(__func__, ranks, MPI_INFO_NULL, comm)

static MPI_Comm parent(void) {
    MPI_Comm comm;
    OK(MPI_Comm_get_parent(&comm));
    return comm;
}

static int is_child(void) { return parent() != MPI_COMM_NULL; }

static char *own_file(void) { return realpath("/proc/self/exe", NULL); }

/* The intercommunicator between the parents and the children, on both sides. */
static MPI_Comm spawn(const char *name, int ranks, MPI_Info info, MPI_Comm comm) {
    if (is_child()) return parent();
    char *arguments[] = {(char *)name, NULL}, *file = own_file();
    MPI_Comm inter;
    OK(MPI_Comm_spawn(file, arguments, ranks, info, 0, comm, &inter, MPI_ERRCODES_IGNORE));
    free(file);
    return inter;
}

static MPI_Info with(const char *key, const char *value) {
    MPI_Info info;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, key, value));
    return info;
}

static int size_of(MPI_Comm comm, int (*ask)(MPI_Comm, int *)) {
    int answer;
    OK(ask(comm, &answer));
    return answer;
}

/* Every pair swaps messages of each protocol, and all reduce. */
static void talk(MPI_Comm all) {
    int own = size_of(all, MPI_Comm_rank), count = size_of(all, MPI_Comm_size), most = 300000;
    int *out = malloc(most * sizeof *out), *in = malloc(most * sizeof *in);
    for (int length = 1; length <= most; length = length * 23 + 1) {
        for (int step = 0; step < count; step++) {
            int to = (own + step) % count, from = (own + count - step) % count;
            for (int at = 0; at < length; at++) out[at] = own + at;
            OK(MPI_Sendrecv(out, length, MPI_INT, to, 1, in, length, MPI_INT, from, 1, all,
                            MPI_STATUS_IGNORE));
            for (int at = 0; at < length; at++) EQUAL(in[at], from + at);
        }
        OK(MPI_Allreduce(out, in, length, MPI_INT, MPI_SUM, all));
        EQUAL(in[length - 1], count * (count - 1) / 2 + count * (length - 1));
    }
    free(out), free(in);
}

CASE(parents_and_children_talk) {
    MPI_Comm inter = SPAWN(3, WORLD), all, node;
    if (is_child()) {
        char name[MPI_MAX_OBJECT_NAME];
        int length;
        OK(MPI_Comm_get_name(inter, name, &length));
        CHECK(strcmp(name, "MPI_COMM_PARENT") == 0 && size == 3);
    } else {
        EQUAL(size_of(inter, MPI_Comm_remote_size), 3);
    }
    OK(MPI_Intercomm_merge(inter, is_child(), &all));
    int own = size_of(all, MPI_Comm_rank), count = size_of(all, MPI_Comm_size), total = 0, *memory;
    EQUAL(own, is_child() ? count - 3 + rank : rank);
    talk(all);

    MPI_Win window;
    OK(MPI_Win_allocate(sizeof total, sizeof total, MPI_INFO_NULL, all, &memory, &window));
    *memory = 0;
    OK(MPI_Win_fence(0, window));
    for (int to = 0; to < count; to++)
        OK(MPI_Accumulate(&own, 1, MPI_INT, to, 0, 1, MPI_INT, MPI_SUM, window));
    OK(MPI_Win_fence(0, window));
    EQUAL(*memory, count * (count - 1) / 2);
    OK(MPI_Win_free(&window));

    MPI_File file;
    MPI_Offset end;
    char name[40];
    sprintf(name, "/tmp/rondo-spawn-%d", getpid());
    OK(MPI_Bcast(name, sizeof name, MPI_CHAR, 0, all));
    OK(MPI_File_open(all, name, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                     MPI_INFO_NULL, &file));
    OK(MPI_File_write_shared(file, &own, 1, MPI_INT, MPI_STATUS_IGNORE));
    OK(MPI_Barrier(all));
    OK(MPI_File_get_position_shared(file, &end));
    EQUAL(end, count * sizeof own);
    OK(MPI_File_close(&file));

    /* Whoever is said to share memory does. */
    OK(MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    OK(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, node, &memory, &window));
    OK(MPI_Win_free(&window));
    OK(MPI_Comm_free(&node));
    OK(MPI_Comm_free(&all));
    OK(MPI_Comm_disconnect(&inter));
    CHECK(inter == MPI_COMM_NULL && !is_child());
}

/* Rank 0 spawns two jobs alone. Nobody else has met all the others before the last step. */
CASE(strangers_meet_through_those_who_know_both) {
    int was_child = is_child(), role = 0;
    MPI_Comm pairs[2] = {WORLD, WORLD}, inter, most, all;
    for (int job = 0; job < (was_child ? 1 : rank == 0 ? 2 : 0); job++) {
        inter = SPAWN(2, SELF);
        OK(MPI_Intercomm_merge(inter, was_child, &pairs[job]));
        int given = job + 1;
        OK(MPI_Bcast(&given, 1, MPI_INT, 0, pairs[job]));
        if (was_child) role = given;
    }
    most = WORLD;
    if (role != 2) {
        OK(MPI_Intercomm_create(WORLD, 0, pairs[0], !role, 7, &inter));
        OK(MPI_Intercomm_merge(inter, role, &most));
    }
    OK(MPI_Intercomm_create(most, 0, pairs[!role], !role, 8, &inter));
    OK(MPI_Intercomm_merge(inter, role == 2, &all));
    if (!was_child) EQUAL(size_of(all, MPI_Comm_size), size + 4);
    talk(all);
}

CASE(children_spawn_too) {
    int depth = 0, deepest = 2;
    MPI_Comm up = parent(), down;
    if (is_child()) OK(MPI_Recv(&depth, 1, MPI_INT, 0, 0, up, MPI_STATUS_IGNORE));
    if (is_child()) OK(MPI_Comm_disconnect(&up));
    if (depth++ == deepest) return;
    down = SPAWN(1, WORLD);
    if (rank == 0) OK(MPI_Send(&depth, 1, MPI_INT, 0, 0, down));
    OK(MPI_Comm_disconnect(&down));
}

static int attribute(int key) {
    int *value, flag;
    OK(MPI_Comm_get_attr(WORLD, key, &value, &flag));
    return flag ? *value : -1;
}

CASE(each_command_has_its_arguments_and_keys) {
    int universe = attribute(MPI_UNIVERSE_SIZE), codes[6];
    MPI_Comm inter = parent();
    if (is_child()) {
        char text[200] = {0}, *directory = getcwd(NULL, 0), *value = getenv("GIVEN");
        FILE *line = fopen("/proc/self/cmdline", "r");
        CHECK(fread(text, 1, sizeof text - 1, line) > 0);
        int parents_universe, second = rank > 0;
        EQUAL(size, 4);
        EQUAL(attribute(MPI_APPNUM), second);
        CHECK(second || strcmp(text + strlen(text) + 1, "two words, =\n") == 0);
        EQUAL(strcmp(directory, "/tmp") == 0, !second);
        CHECK(second ? value && strcmp(value, "a=b") == 0 : !value);
        CHECK(strcmp(getenv("INHERITED"), "yes") == 0);
        OK(MPI_Bcast(&parents_universe, 1, MPI_INT, 0, inter));
        EQUAL(universe, parents_universe > size ? parents_universe : size + 1);
    } else {
        char *file = own_file(), *slash = strrchr(file, '/'), *directory = strndup(file, slash - file);
        char *first[] = {"two words, =\n", (char *)__func__, NULL}, **arguments[] = {first, first + 1};
        char *commands[] = {file, slash + 1};
        MPI_Info infos[] = {with("wdir", "/tmp"), with("path", directory)};
        OK(MPI_Info_set(infos[0], "host", "LocalHost"));
        OK(MPI_Info_set(infos[1], "env", "OTHER=1\nGIVEN=a=b"));
        OK(MPI_Info_set(infos[1], "soft", "1:9:2, 20"));
        setenv("INHERITED", "yes", 1);
        /* Only the root's arguments count. */
        int root = size - 1, ranks[] = {1, 4}, is_root = rank == root;
        codes[5] = 77;
        OK(MPI_Comm_spawn_multiple(is_root ? 2 : -1, is_root ? commands : NULL, arguments,
                                   is_root ? ranks : NULL, infos, root, WORLD, &inter, codes));
        for (int at = 0; at < 5; at++) FAILS(codes[at], at < 4 ? MPI_SUCCESS : MPI_ERR_SPAWN);
        EQUAL(codes[5], 77);
        CHECK(universe > size);
        OK(MPI_Bcast(&universe, 1, MPI_INT, rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter));
    }
    OK(MPI_Comm_disconnect(&inter));
}

static void refused(const char *command, char **arguments, int ranks, MPI_Info info, int class,
                    const char *cause) {
    MPI_Comm inter = WORLD;
    char sentence[MPI_MAX_ERROR_STRING];
    int codes[2] = {0}, length;
    int code = MPI_Comm_spawn(command, arguments, ranks, info, 0, WORLD, &inter,
                              ranks == 2 ? codes : MPI_ERRCODES_IGNORE);
    FAILS(code, rank == 0 ? class : MPI_ERR_SPAWN);
    OK(MPI_Error_string(code, sentence, &length));
    if (!strstr(sentence, rank == 0 ? cause : "on the root")) fprintf(stderr, "%s\n", sentence), CHECK(0);
    CHECK(inter == MPI_COMM_NULL);
    if (ranks == 2 && command) FAILS(codes[1], MPI_ERR_SPAWN);
}

CASE(a_spawn_that_fails_leaves_the_job_as_it_was) {
    if (!is_child()) {
        MPI_Info none = MPI_INFO_NULL;
        char *crash[] = {"-c", "kill -SEGV $$", NULL}, *sleep[] = {"-c", "exec sleep 600", NULL};
        char *one_joins[] = {"-c", "[ $PMI_RANK = 0 ] || exit 3; exec $0 $1", own_file(), (char *)__func__, NULL};
        refused("./no-such-program", NULL, 2, none, MPI_ERR_SPAWN, "no such file");
        refused("/etc/passwd", NULL, 2, none, MPI_ERR_SPAWN, "not an executable");
        refused("", NULL, 2, none, MPI_ERR_SPAWN, "empty");
        refused(NULL, NULL, 2, none, MPI_ERR_ARG, "null pointer");
        refused("true", NULL, 2, none, MPI_ERR_SPAWN, "(true) exited with status 0");
        refused("sh", crash, 2, none, MPI_ERR_SPAWN, "SIGSEGV");
        refused("sh", one_joins, 2, none, MPI_ERR_SPAWN, "exited with status 3");
        refused("sh", sleep, 2, with("timeout", "50ms"), MPI_ERR_SPAWN, "within 50ms");
        refused("sh", NULL, 2, with("timeout", "soon"), MPI_ERR_INFO_VALUE, "soon");
        refused("sh", NULL, 2, with("wdir", "/no/such"), MPI_ERR_SPAWN, "no directory");
        if (!getenv("PMI_FD"))
            refused("sh", NULL, 2, with("host", "elsewhere.invalid"), MPI_ERR_SPAWN, "elsewhere");
        refused("sh", NULL, 1, with("soft", "1:x"), MPI_ERR_INFO_VALUE, "1:x");
        refused("sh", NULL, 1, with("soft", "4:8"), MPI_ERR_SPAWN, "no number up to 1");
        refused("sh", NULL, -1, none, MPI_ERR_ARG, "maxprocs");
        refused("sh", NULL, 0, none, MPI_ERR_SPAWN, "0 ranks");
        refused("sh", NULL, 2000000000, none, MPI_ERR_SPAWN, "max_ranks");
        MPI_Comm inter;
        FAILS(MPI_Comm_spawn("sh", NULL, 1, none, size, WORLD, &inter, NULL), MPI_ERR_ROOT);
    }
    MPI_Comm inter = SPAWN(1, WORLD);
    OK(MPI_Barrier(inter));
}

static int lines_or_entries(const char *path) {
    int count = 0;
    DIR *directory = opendir(path);
    FILE *file = directory ? NULL : fopen(path, "r");
    while (directory && readdir(directory)) count++;
    for (int byte; file && (byte = getc(file)) != EOF;) count += byte == '\n';
    directory ? closedir(directory) : fclose(file);
    return count;
}

/* The descriptors, the mappings and the resident pages of a process. */
static void measure(int process, long figures[3]) {
    char path[3][40];
    const char *names[] = {"fd", "maps", "statm"};
    for (int at = 0; at < 3; at++) sprintf(path[at], "/proc/%d/%s", process, names[at]);
    for (int at = 0; at < 2; at++) figures[at] = lines_or_entries(path[at]);
    FILE *file = fopen(path[2], "r");
    EQUAL(fscanf(file, "%*d %ld", &figures[2]), 1);
    fclose(file);
}

/* In $ROUNDS rounds, the parent and its launcher keep no more than a few children that are ending. */
static void rounds(const char *name, int (*end)(MPI_Comm *)) {
    int count = is_child() ? 1 : atoi(getenv("ROUNDS")), processes[] = {getpid(), getppid()};
    long early[2][3], late[3], allowed[] = {40, 60, 200};
    for (int round = 0; round < count; round++) {
        MPI_Comm inter = spawn(name, 1, MPI_INFO_NULL, WORLD);
        int out[100] = {round}, in[100];
        OK(MPI_Allreduce(out, in, 100, MPI_INT, MPI_SUM, inter));
        OK(end(&inter));
        for (int at = 0; at < 2 && round == 20; at++) measure(processes[at], early[at]);
    }
    for (int at = 0; at < 2 && count > 1; at++) {
        measure(processes[at], late);
        for (int kind = 0; kind < 3; kind++)
            if (late[kind] > early[at][kind] + allowed[kind]) EQUAL(late[kind], early[at][kind]);
    }
}

CASE(disconnecting_leaves_nothing) { rounds(__func__, MPI_Comm_disconnect); }

CASE(freeing_leaves_nothing_once_the_children_have_ended) { rounds(__func__, MPI_Comm_free); }

static void *spawn_from_thread(void *comm) {
    for (int round = 0; round < 5; round++) {
        MPI_Comm inter = spawn("threads_spawn_at_once", 1, MPI_INFO_NULL, *(MPI_Comm *)comm);
        OK(MPI_Barrier(inter));
        OK(MPI_Comm_disconnect(&inter));
    }
    return NULL;
}

THREADED_CASE(threads_spawn_at_once) {
    MPI_Comm comms[3], inter = parent();
    pthread_t threads[3];
    if (is_child()) {
        OK(MPI_Barrier(inter));
        OK(MPI_Comm_disconnect(&inter));
        return;
    }
    for (int at = 0; at < 3; at++) OK(MPI_Comm_dup(WORLD, &comms[at]));
    for (int at = 0; at < 3; at++) pthread_create(&threads[at], NULL, spawn_from_thread, &comms[at]);
    for (int at = 0; at < 3; at++) pthread_join(threads[at], NULL);
}

static char ports[2][MPI_MAX_PORT_NAME];
static MPI_Comm worlds[2];
static int accepts;

static void *reconnect(void *number) {
    int own = (int)(long)number, sum;
    for (int round = 0; round < 60; round++) {
        MPI_Comm inter;
        OK((accepts ? MPI_Comm_accept : MPI_Comm_connect)(ports[own], MPI_INFO_NULL, 0, worlds[own], &inter));
        OK(MPI_Allreduce(&own, &sum, 1, MPI_INT, MPI_SUM, inter));
        EQUAL(sum, own * size_of(inter, MPI_Comm_remote_size));
        OK(MPI_Comm_disconnect(&inter));
    }
    return NULL;
}

/* The same processes meet in one thread while they part in another. */
THREADED_CASE(threads_connect_and_disconnect_at_once) {
    MPI_Comm inter = SPAWN(2, WORLD);
    pthread_t threads[2];
    accepts = !is_child();
    for (int at = 0; at < 2; at++) {
        OK(MPI_Comm_dup(WORLD, &worlds[at]));
        if (accepts && rank == 0) OK(MPI_Open_port(MPI_INFO_NULL, ports[at]));
    }
    OK(MPI_Bcast(ports, sizeof ports, MPI_CHAR, !accepts ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, inter));
    OK(MPI_Comm_disconnect(&inter));
    for (long at = 0; at < 2; at++) pthread_create(&threads[at], NULL, reconnect, (void *)at);
    for (int at = 0; at < 2; at++) pthread_join(threads[at], NULL);
}

CASE(a_freed_send_is_complete_after_disconnect) {
    static char bytes[1 << 20];
    MPI_Comm inter = SPAWN(1, SELF);
    MPI_Request request;
    int was_child = is_child();
    if (was_child) {
        usleep(20000);
        OK(MPI_Recv(bytes, sizeof bytes, MPI_CHAR, 0, 0, inter, MPI_STATUS_IGNORE));
        EQUAL(bytes[sizeof bytes - 1], 5);
    } else {
        memset(bytes, 5, sizeof bytes);
        OK(MPI_Isend(bytes, sizeof bytes, MPI_CHAR, 0, 0, inter, &request));
        OK(MPI_Request_free(&request));
    }
    OK(MPI_Comm_disconnect(&inter));
    memset(bytes, 0, sizeof bytes);
}

/* Each side is a job of one rank. The parent makes no call until the child has changed its window. */
CASE(a_rank_that_computes_serves_its_children) {
    MPI_Comm inter = SPAWN(1, SELF), both;
    MPI_Win window;
    static volatile int flag;
    int was_child = is_child(), one = 1;
    OK(MPI_Intercomm_merge(inter, was_child, &both));
    OK(MPI_Win_create((int *)&flag, sizeof flag, 1, MPI_INFO_NULL, both, &window));
    if (was_child) {
        usleep(20000);
        OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window));
        OK(MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window));
        OK(MPI_Win_unlock(0, window));
    }
    while (!was_child && !flag) usleep(1000);
    OK(MPI_Win_free(&window));
}

/* Hydra tells each process which of its hosts it is on. */
CASE(children_run_on_the_hosts_that_are_named) {
    MPI_Comm inter = parent();
    if (is_child()) {
        const char *expected = rank == 0 ? "127.0.0.2" : "127.0.0.1";
        CHECK(strcmp(getenv("PMI_HOSTNAME"), expected) == 0);
        CHECK(rank == 0 || strcmp(getenv("GIVEN"), "a \\ $b = 'c'") == 0);
        EQUAL(attribute(MPI_APPNUM), rank > 0);
        printf("child %d is in its place\n", rank);
    } else {
        char *commands[] = {own_file(), own_file()}, *name[] = {(char *)__func__, NULL};
        char **arguments[] = {name, name};
        MPI_Info infos[] = {with("host", "127.0.0.2"), with("host", "127.0.0.1")};
        OK(MPI_Info_set(infos[1], "env", "GIVEN=a \\ $b = 'c'"));
        OK(MPI_Comm_spawn_multiple(2, commands, arguments, (int[]){1, 2}, infos, 0, WORLD, &inter,
                                   MPI_ERRCODES_IGNORE));
    }
    OK(MPI_Barrier(inter));
    OK(MPI_Comm_disconnect(&inter));
}

/* It ends as $ENDING says. Each child first prints its process id. */
CASE(ending) {
    MPI_Comm inter = SPAWN(2, WORLD);
    int was_child = is_child(), value;
    const char *how = getenv("ENDING");
    if (was_child) printf("%d\n", getpid()), fflush(stdout);
    OK(MPI_Barrier(inter));
    if (strcmp(how, "late") == 0) {
        OK(MPI_Comm_disconnect(&inter));
        if (was_child) usleep(200000), printf("late\n");
        return;
    }
    if (strcmp(how, "child dies") == 0 && was_child && rank == 1) raise(SIGKILL);
    if (strcmp(how, "child aborts") == 0 && was_child && rank == 1) MPI_Abort(WORLD, 9);
    if (strcmp(how, "parent dies") == 0 && !was_child) raise(SIGKILL);
    if (strcmp(how, "child sleeps") == 0 && was_child) pause();
    OK(MPI_Recv(&value, 1, MPI_INT, !was_child, 4, inter, MPI_STATUS_IGNORE));
}
