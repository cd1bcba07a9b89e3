/* A stand-in for libfabric.so.1 that mocks providers whose hardware is not at hand. It hands all
 * work to the tcp provider of the library in $REAL_LIBFABRIC, under the name in $MOCK and with
 * that provider's habits:
 *
 *   psm2, psm3  offer a wait descriptor that never becomes readable
 *   opx         reports FI_REMOTE_COMM only when asked for it, and is listed before tcp
 *   efa         has no wait descriptor, and emulates reads below version 1.18 of the interface
 *   efa, cxi    abort a fork on Linux 2.6, unless their variable was set when they were loaded
 *   ucx         is offered only to a caller that accepts FI_MR_RAW
 *   reader      has remote reads but no remote writes, and is listed before tcp, which has both
 *   rails       has the NICs rail0 and rail1 on one fabric, and storage on another
 *   long        has addresses of 1,024 bytes
 *
 * What a caller should have avoided is told on standard error, after "mock: ". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <netinet/in.h>
#include <pthread.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/utsname.h>

#define REAL(function) ((__typeof__(&function))dlsym(library, #function))
/* Gives an object a copy of one of its tables, with one function replaced by ours of that name. */
#define REPLACE(table, function)                                                                   \
    do {                                                                                           \
        static __typeof__(*(table)) copy;                                                          \
        copy = *(table), (table) = &copy;                                                          \
        real_##function = copy.function, copy.function = function;                                 \
    } while (0)

enum { LONG_ADDRESS = 1024, PADDING = LONG_ADDRESS - sizeof(struct sockaddr_in) };

static void *library;
static char *real_name, *real_nic;
static int fork_is_safe;

static int is(const char *name) { return strcmp(getenv("MOCK"), name) == 0; }

__attribute__((constructor)) static void load(void) {
    struct utsname system;
    library = dlopen(getenv("REAL_LIBFABRIC"), RTLD_NOW);
    if (!library || uname(&system) != 0) abort();
    const char *variable = getenv(is("efa") ? "FI_EFA_FORK_SAFE" : "CXI_FORK_SAFE");
    fork_is_safe = strncmp(system.release, "2.6", 3) != 0 || (variable && !strcmp(variable, "1"));
}

static void before_fork(void) {
    if (!fork_is_safe) fputs("mock: fork is not safe\n", stderr), _Exit(77);
}

static int (*real_control)(struct fid *, int, void *);
static int control(struct fid *queue, int command, void *argument) {
    if (command != FI_GETWAIT) return real_control(queue, command, argument);
    fputs("mock: the silent descriptor was taken\n", stderr);
    *(int *)argument = eventfd(0, EFD_CLOEXEC);
    return 0;
}

static __typeof__(((struct fi_ops_domain *)0)->cq_open) real_cq_open;
static int cq_open(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **queue, void *context) {
    if (is("efa") && attr->wait_obj != FI_WAIT_NONE) return -FI_ENOSYS;
    int status = real_cq_open(domain, attr, queue, context);
    if (status == 0 && (is("psm2") || is("psm3"))) REPLACE((*queue)->fid.ops, control);
    return status;
}

/* The real address comes last, so that it is lost if the long one is cut short. */
static int (*real_getname)(fid_t, void *, size_t *);
static int getname(fid_t endpoint, void *address, size_t *length) {
    size_t room = *length, rest = LONG_ADDRESS - PADDING;
    *length = LONG_ADDRESS;
    if (room < LONG_ADDRESS) return -FI_ETOOSMALL;
    memset(address, 0xee, PADDING);
    return real_getname(endpoint, (char *)address + PADDING, &rest);
}

static __typeof__(((struct fi_ops_av *)0)->insert) real_insert;
static int insert(struct fid_av *table, const void *address, size_t count, fi_addr_t *number, uint64_t flags, void *context) {
    return real_insert(table, (const char *)address + PADDING, count, number, flags, context);
}

static __typeof__(((struct fi_ops_domain *)0)->av_open) real_av_open;
static int av_open(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **table, void *context) {
    int status = real_av_open(domain, attr, table, context);
    if (status == 0 && is("long")) REPLACE((*table)->ops, insert);
    return status;
}

static __typeof__(((struct fi_ops_domain *)0)->endpoint) real_endpoint;
static int endpoint(struct fid_domain *domain, struct fi_info *info, struct fid_ep **opened, void *context) {
    int status = real_endpoint(domain, info, opened, context);
    if (status == 0 && is("long")) REPLACE((*opened)->cm, getname);
    return status;
}

static __typeof__(((struct fi_ops_fabric *)0)->domain) real_domain;
static int domain(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **opened, void *context) {
    info->domain_attr->name = strdup(real_nic);
    int status = real_domain(fabric, info, opened, context);
    if (status != 0) return status;
    REPLACE((*opened)->ops, cq_open);
    REPLACE((*opened)->ops, av_open);
    REPLACE((*opened)->ops, endpoint);
    if (is("efa") || is("cxi")) pthread_atfork(before_fork, NULL, NULL);
    return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context) {
    if (is("efa") && attr->api_version < FI_VERSION(1, 18)) fputs("mock: reads are emulated\n", stderr);
    attr->prov_name = strdup(real_name);
    int status = REAL(fi_fabric)(attr, fabric, context);
    if (status == 0) REPLACE((*fabric)->ops, domain);
    return status;
}

int fi_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags, const struct fi_info *hints, struct fi_info **list) {
    if (is("ucx") && !(hints->domain_attr->mr_mode & FI_MR_RAW)) return -FI_ENODATA;
    /* The loopback interface stands in for one that reaches other nodes. */
    struct fi_info local = *hints, *found;
    local.caps &= ~(FI_LOCAL_COMM | FI_REMOTE_COMM);
    int status = REAL(fi_getinfo)(version, node, service, flags, &local, &found);
    if (status != 0) return status;
    while (found->addr_format != FI_SOCKADDR_IN) found = found->next;
    real_name = found->fabric_attr->prov_name;
    real_nic = found->domain_attr->name;
    found->caps |= FI_REMOTE_COMM;
    *list = fi_dupinfo(found);
    (*list)->next = fi_dupinfo(found);
    (*list)->fabric_attr->prov_name = strdup(getenv("MOCK"));
    for (int nic = 2; is("rails") && nic >= 0; nic--) {
        struct fi_info *rail = nic == 2 ? *list : fi_dupinfo(*list);
        if (nic != 2) rail->next = *list, *list = rail;
        rail->domain_attr->name = strdup((const char *[]){"rail0", "rail1", "storage"}[nic]);
        rail->fabric_attr->name = strdup(nic == 2 ? "other" : found->fabric_attr->name);
    }
    if (is("opx") && !(hints->caps & FI_REMOTE_COMM)) (*list)->caps &= ~FI_REMOTE_COMM;
    if (is("reader") && (hints->caps & FI_REMOTE_WRITE)) *list = (*list)->next;
    return 0;
}

uint32_t fi_version(void) { return REAL(fi_version)(); }
const char *fi_strerror(int code) { return REAL(fi_strerror)(code); }
struct fi_info *fi_dupinfo(const struct fi_info *info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info *info) { REAL(fi_freeinfo)(info); }
