/* Every neighbourhood collective, in every form and width, on awkward topologies. */
#include "check.h"

enum { MOST = 128, UNTOUCHED = -1 };
enum kind { ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV, ALLTOALLW, KINDS };
enum form { BLOCKING, NONBLOCKING, PERSISTENT, FORMS };

/* Receive block i comes from block `sent[i]` of rank `from[i]`. */
static struct {
    MPI_Comm comm;
    int in, out, from[MOST], sent[MOST];
} links;

/* Where the blocks of one buffer lie, in each spelling that some call takes. */
struct blocks {
    int *data, counts[MOST], starts[MOST];
    MPI_Count wide_counts[MOST];
    MPI_Aint wide_starts[MOST], bytes[MOST];
    MPI_Datatype types[MOST];
};

static int value(int sender, int block, int index, int round) {
    return ((index * 2 + round) * MOST + block) * 16 + sender;
}

/* The v and w forms have their blocks in reverse, with lengths from 0 to `most`. */
static int count_of(enum kind kind, int sender, int block, int most) {
    return kind == ALLGATHER || kind == ALLTOALL ? most : (sender + block + 1) % 3 * most / 2;
}

static void add_block(struct blocks *blocks, enum kind kind, int block, int of, int count, int most) {
    int start = (kind == ALLGATHER || kind == ALLTOALL ? block : of - 1 - block) * most;
    blocks->wide_counts[block] = blocks->counts[block] = count;
    blocks->wide_starts[block] = blocks->starts[block] = start;
    blocks->bytes[block] = start * sizeof(int);
    blocks->types[block] = MPI_INT;
}

#define IN_FORM(name, suffix, ...)                                                                 \
    OK(form == BLOCKING      ? MPI_Neighbor_##name##suffix(__VA_ARGS__, links.comm)                \
       : form == NONBLOCKING ? MPI_Ineighbor_##name##suffix(__VA_ARGS__, links.comm, request)      \
                             : MPI_Neighbor_##name##_init##suffix(__VA_ARGS__, links.comm,         \
                                                                  MPI_INFO_NULL, request))
#define EVERY_KIND(suffix, counts, starts)                                                         \
    if (kind == ALLGATHER) IN_FORM(allgather, suffix, s->data, most, MPI_INT, r->data, most, MPI_INT); \
    if (kind == ALLGATHERV)                                                                        \
        IN_FORM(allgatherv, suffix, s->data, s->counts[0], MPI_INT, r->data, r->counts, r->starts, MPI_INT); \
    if (kind == ALLTOALL) IN_FORM(alltoall, suffix, s->data, most, MPI_INT, r->data, most, MPI_INT); \
    if (kind == ALLTOALLV)                                                                         \
        IN_FORM(alltoallv, suffix, s->data, s->counts, s->starts, MPI_INT, r->data, r->counts,     \
                r->starts, MPI_INT);                                                               \
    if (kind == ALLTOALLW)                                                                         \
        IN_FORM(alltoallw, suffix, s->data, s->counts, s->bytes, s->types, r->data, r->counts,     \
                r->bytes, r->types);

static void call(enum kind kind, enum form form, int wide, struct blocks *s, struct blocks *r,
                 int most, MPI_Request *request) {
    if (wide) {
        EVERY_KIND(_c, wide_counts, wide_starts)
    } else {
        EVERY_KIND(, counts, starts)
    }
}

static void exchange(enum kind kind, enum form form, int wide, int most) {
    int gathers = kind <= ALLGATHERV, out = gathers ? 1 : links.out;
    struct blocks send = {malloc(out * most * sizeof(int))};
    struct blocks recv = {malloc(links.in * most * sizeof(int))};
    for (int b = 0; b < out; b++) add_block(&send, kind, b, out, count_of(kind, rank, b, most), most);
    for (int b = 0; b < links.in; b++) {
        int sender = links.from[b] == MPI_PROC_NULL ? 0 : links.from[b];
        add_block(&recv, kind, b, links.in, count_of(kind, sender, gathers ? 0 : links.sent[b], most), most);
    }

    MPI_Request request = MPI_REQUEST_NULL;
    for (int round = 0; round < (form == PERSISTENT ? 2 : 1); round++) {
        for (int b = 0; b < out; b++)
            for (int i = 0; i < most; i++) send.data[send.starts[b] + i] = value(rank, b, i, round);
        for (int i = 0; i < links.in * most; i++) recv.data[i] = UNTOUCHED;
        if (round == 0) call(kind, form, wide, &send, &recv, most, &request);
        if (form == PERSISTENT) OK(MPI_Start(&request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int b = 0; b < links.in; b++)
            for (int i = 0; i < most; i++) {
                int arrives = links.from[b] != MPI_PROC_NULL && i < recv.counts[b];
                int sent = value(links.from[b], gathers ? 0 : links.sent[b], i, round);
                EQUAL(recv.data[recv.starts[b] + i], arrives ? sent : UNTOUCHED);
            }
    }
    if (form == PERSISTENT) OK(MPI_Request_free(&request));
    free(send.data);
    free(recv.data);
}

/* The larger blocks wait for their receive, so a wrong order of transfers would hang. */
static void exchange_every_way(void) {
    for (enum kind kind = 0; kind < KINDS; kind++) {
        for (enum form form = 0; form < FORMS; form++)
            for (int wide = 0; wide < 2; wide++) exchange(kind, form, wide, 4);
        exchange(kind, BLOCKING, 0, 20000);
    }
    OK(MPI_Comm_free(&links.comm));
}

CASE(on_grids_with_short_axes) {
    int dims[] = {0, 1, 0};
    OK(MPI_Dims_create(size, 3, dims));
    for (int wrap = 0; wrap < 2; wrap++) {
        OK(MPI_Cart_create(WORLD, 3, dims, (int[]){wrap, wrap, 1}, 0, &links.comm));
        links.in = links.out = 6;
        for (int b = 0; b < 6; b += 2) {
            OK(MPI_Cart_shift(links.comm, b / 2, 1, &links.from[b], &links.from[b + 1]));
            links.sent[b] = b + 1, links.sent[b + 1] = b;
        }
        exchange_every_way();
    }
}

/* Every rank is joined to every rank, itself too, by more edges than one round holds. */
CASE(on_a_graph_with_repeated_edges) {
    int degree = 20 * size, index[size], edges[size * degree];
    for (int node = 0; node < size; node++) index[node] = (node + 1) * degree;
    for (int edge = 0; edge < size * degree; edge++) edges[edge] = edge % size;
    OK(MPI_Graph_create(WORLD, size, index, edges, 0, &links.comm));
    links.in = links.out = degree;
    for (int b = 0; b < degree; b++) links.from[b] = b % size, links.sent[b] = b / size * size + rank;
    exchange_every_way();
}

/* Each rank sends to all higher ones, highest first, so the ends have no edge in or none out. */
CASE(on_a_directed_graph) {
    int to[size];
    links.in = rank, links.out = size - 1 - rank;
    for (int b = 0; b < links.out; b++) to[b] = size - 1 - b;
    for (int b = 0; b < links.in; b++) links.from[b] = b, links.sent[b] = size - 1 - rank;
    OK(MPI_Dist_graph_create_adjacent(WORLD, links.in, links.from, MPI_UNWEIGHTED, links.out, to,
                                      MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &links.comm));
    exchange_every_way();
}

/* The usual halo exchange: columns go from one array into its own border, as derived types. */
CASE(a_halo_stays_within_one_array) {
    MPI_Comm ring;
    MPI_Datatype column;
    MPI_Request request;
    int cells[3][4], ones[] = {1, 1};
    for (int i = 0; i < 12; i++) cells[i / 4][i % 4] = 100 * rank + i;
    OK(MPI_Cart_create(WORLD, 1, &size, ones, 0, &ring));
    OK(MPI_Type_vector(3, 1, 4, MPI_INT, &column));
    OK(MPI_Type_commit(&column));
    MPI_Datatype types[] = {column, column};
    MPI_Aint inner[] = {sizeof(int), 2 * sizeof(int)}, border[] = {0, 3 * sizeof(int)};
    FAILS(MPI_Neighbor_alltoall(MPI_IN_PLACE, 1, MPI_INT, cells, 1, MPI_INT, ring), MPI_ERR_BUFFER);
    OK(MPI_Ineighbor_alltoallw(cells, ones, inner, types, cells, ones, border, types, ring, &request));
    OK(MPI_Type_free(&column));
    OK(MPI_Comm_free(&ring));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int row = 0; row < 3; row++) {
        EQUAL(cells[row][0], 100 * ((rank + size - 1) % size) + 4 * row + 2);
        EQUAL(cells[row][3], 100 * ((rank + 1) % size) + 4 * row + 1);
    }
}
