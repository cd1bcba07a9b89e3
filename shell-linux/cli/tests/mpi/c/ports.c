/* Ports, published names and MPI_Comm_join. */
#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "check.h"

#define SELF MPI_COMM_SELF
#define NONE MPI_INFO_NULL

/* Each side counts the other, and a large message goes between the roots. */
static void talk(MPI_Comm inter) {
    static int out[100000], in[100000];
    int own, remote_size, ones = 1, sum;
    OK(MPI_Comm_rank(inter, &own));
    OK(MPI_Comm_remote_size(inter, &remote_size));
    OK(MPI_Allreduce(&ones, &sum, 1, MPI_INT, MPI_SUM, inter));
    EQUAL(sum, remote_size);
    if (own != 0) return;
    out[LENGTH(out) - 1] = 42;
    OK(MPI_Sendrecv(out, LENGTH(out), MPI_INT, 0, 0, in, LENGTH(in), MPI_INT, 0, 0, inter,
                    MPI_STATUS_IGNORE));
    EQUAL(in[LENGTH(in) - 1], 42);
}

static void says(int code, int class, const char *cause) {
    char sentence[MPI_MAX_ERROR_STRING];
    int length;
    FAILS(code, class);
    OK(MPI_Error_string(code, sentence, &length));
    if (!strstr(sentence, cause)) fprintf(stderr, "%s\n", sentence), CHECK(0);
}

CASE(two_halves_of_a_job_connect) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm half, inter;
    OK(MPI_Comm_split(WORLD, rank % 2, 0, &half));
    if (rank == 0) {
        OK(MPI_Open_port(NONE, port));
        OK(MPI_Publish_name("halves", NONE, port));
    }
    OK(MPI_Barrier(WORLD));
    if (rank == 1) OK(MPI_Lookup_name("halves", NONE, port));
    OK((rank % 2 ? MPI_Comm_connect : MPI_Comm_accept)(rank < 2 ? port : NULL, NONE, 0, half, &inter));
    talk(inter);
    OK(MPI_Comm_disconnect(&inter));
    if (rank == 0) OK(MPI_Unpublish_name("halves", NONE, port));
}

static void *close_soon(void *port) {
    usleep(30000);
    OK(MPI_Close_port(port));
    return NULL;
}

THREADED_CASE(a_bad_port_is_refused) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    MPI_Info info;
    pthread_t thread;
    OK(MPI_Info_create(&info));
    OK(MPI_Info_set(info, "timeout", "20ms"));
    OK(MPI_Open_port(NONE, port));
    says(MPI_Comm_connect("nonsense", NONE, 0, WORLD, &inter), MPI_ERR_PORT, rank ? "root" : "nonsense");
    says(MPI_Comm_accept("", NONE, 0, WORLD, &inter), MPI_ERR_PORT, rank ? "root" : "no such port");
    says(MPI_Comm_connect(port, info, 0, SELF, &inter), MPI_ERR_PORT, "within 20ms");
    FAILS(MPI_Comm_connect(port, info, 1, SELF, &inter), MPI_ERR_ROOT);
    /* The caller that has given up is passed over. */
    pthread_create(&thread, NULL, close_soon, port);
    FAILS(MPI_Comm_accept(port, NONE, 0, SELF, &inter), MPI_ERR_PORT);
    pthread_join(thread, NULL);
    says(MPI_Comm_connect(port, NONE, 0, SELF, &inter), MPI_ERR_PORT, "not open");
    says(MPI_Close_port(port), MPI_ERR_PORT, "no such port");
    CHECK(inter == MPI_COMM_NULL);
    OK(MPI_Info_set(info, "ip_port", "65536"));
    says(MPI_Open_port(info, port), MPI_ERR_INFO_VALUE, "65536");
    says(MPI_Comm_join(-1, &inter), MPI_ERR_ARG, "fd is -1");
    says(MPI_Comm_join(999, &inter), MPI_ERR_OTHER, "socket");
    int pair[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && write(pair[1], port, 16) == 16);
    says(MPI_Comm_join(pair[0], &inter), MPI_ERR_OTHER, "not this release");
    close(pair[1]);
    says(MPI_Comm_join(pair[0], &inter), MPI_ERR_OTHER, "socket");
}

CASE(names_are_published_once) {
    char name[80], port[MPI_MAX_PORT_NAME];
    sprintf(name, "../a name/of %d", getpid());
    says(MPI_Lookup_name(name, NONE, port), MPI_ERR_NAME, name);
    says(MPI_Unpublish_name(name, NONE, "any text"), MPI_ERR_SERVICE, "not published");
    OK(MPI_Publish_name(name, NONE, "any text"));
    says(MPI_Publish_name(name, NONE, "other"), MPI_ERR_SERVICE, "already");
    FAILS(MPI_Unpublish_name(name, NONE, "other"), MPI_ERR_SERVICE);
    OK(MPI_Lookup_name(name, NONE, port));
    CHECK(strcmp(port, "any text") == 0);
    OK(MPI_Unpublish_name(name, NONE, port));
    FAILS(MPI_Lookup_name(name, NONE, port), MPI_ERR_NAME);
    FAILS(MPI_Publish_name("", NONE, port), MPI_ERR_SERVICE);
}

/* Two programs that were started apart have the ends of a socket as their input. */
CASE(join) {
    MPI_Comm inter;
    char after;
    OK(MPI_Comm_join(0, &inter));
    CHECK(write(0, "!", 1) == 1 && read(0, &after, 1) == 1 && after == '!');
    talk(inter);
}

/* It serves $CLIENTS jobs, and says when it is ready for the first. */
CASE(server) {
    char port[MPI_MAX_PORT_NAME];
    if (rank == 0) {
        OK(MPI_Open_port(NONE, port));
        OK(MPI_Publish_name("service", NONE, port));
        puts(port), fflush(stdout);
    }
    for (int client = 0; client < atoi(getenv("CLIENTS")); client++) {
        MPI_Comm inter;
        OK(MPI_Comm_accept(port, NONE, 0, WORLD, &inter));
        talk(inter);
        OK(MPI_Comm_disconnect(&inter));
    }
}

CASE(client) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL));
    OK(MPI_Comm_set_errhandler(SELF, MPI_ERRORS_ARE_FATAL));
    if (!getenv("PORT")) OK(MPI_Lookup_name("service", NONE, port));
    OK(MPI_Comm_connect(getenv("PORT") ? getenv("PORT") : port, NONE, 0, WORLD, &inter));
    if (getenv("DIES")) raise(SIGKILL);
    /* Longer than it takes to find a deadlock. */
    if (getenv("IS_SLOW")) sleep(1);
    talk(inter);
    OK(MPI_Comm_disconnect(&inter));
}
