/* Every collective in every form, on ints whose values say where they came from and where they go.
 * One side of each call may be spaced, so that the two sides' types differ. */
#include "check.h"

enum { MOST = 256, UNTOUCHED = -1 };
enum form { BLOCKING, NONBLOCKING, PERSISTENT };

static enum form form;
static MPI_Comm comm;
/* This rank in `comm`, the size of its group, and that of the group it exchanges data with. */
static int me, locals, peers;
static int inter, in_place, n;

/* A buffer of ints, `step` ints apart. */
static struct side {
    int *data, step;
    MPI_Datatype type;
    int counts[MOST], places[MOST], offsets[MOST];
    MPI_Datatype types[MOST];
} in, out;

#define RUN(blocking, nonblocking, ...)                                                            \
    do {                                                                                           \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        if (form == BLOCKING) OK(MPI_##blocking(__VA_ARGS__));                                     \
        if (form == NONBLOCKING) OK(MPI_##nonblocking(__VA_ARGS__, &request));                     \
        if (form == PERSISTENT) OK(MPI_##blocking##_init(__VA_ARGS__, MPI_INFO_NULL, &request));   \
        if (form == PERSISTENT) OK(MPI_Start(&request));                                           \
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));                                                 \
        if (form == PERSISTENT) OK(MPI_Request_free(&request));                                    \
    } while (0)

/* The buffers have blocks for this many ranks. */
static int blocks(void) { return size < 8 ? 8 : size; }
static int capacity(void) { return blocks() * (2 * n + 1); }
static int value(int from, int to, int i) { return (i * blocks() + to) * blocks() + from; }

static void clear(void) {
    memset(in.data, UNTOUCHED, capacity() * in.step * sizeof(int));
    memset(out.data, UNTOUCHED, capacity() * out.step * sizeof(int));
}

static void put(struct side *side, int place, int count, int from, int to) {
    for (int i = 0; i < count; i++) side->data[(place + i) * side->step] = value(from, to, i);
}

/* Checks for the sum of what ranks `from` up to `end` put, and takes it out of the output. */
static void take(int place, int count, int from, int end, int to) {
    for (int i = 0; i < count; i++) {
        int *got = &out.data[(place + i) * out.step];
        unsigned sum = 0;
        for (int r = from; r < end; r++) sum += value(r, to, i);
        EQUAL(*got, (int)sum);
        *got = UNTOUCHED;
    }
}

static void nothing_else_arrived(void) {
    for (int i = 0; i < capacity() * out.step; i++) EQUAL(out.data[i], UNTOUCHED);
    clear();
}

/* The v forms' counts are 0, `n` or twice that, and the same in both directions. */
static int share(int a, int b) { return (a + b + 1) % 3 * n; }

/* Blocks of `n` in rank order, or uneven ones in reverse order with gaps between them. */
static void lay_out(struct side *side, int uneven, int with) {
    for (int r = 0; r < peers; r++) {
        side->counts[r] = uneven ? share(r, with) : n;
        side->places[r] = uneven ? (peers - 1 - r) * (2 * n + 1) : r * n;
        side->offsets[r] = side->places[r] * side->step * sizeof(int);
        side->types[r] = side->type;
    }
}

static void take_blocks(int to) {
    for (int r = 0; r < peers; r++) take(out.places[r], out.counts[r], r, r + 1, to);
}

/* `root` is as MPI wants it, so on an intercommunicator it may be MPI_ROOT or MPI_PROC_NULL. */
static void rooted(int root) {
    int is_root = inter ? root == MPI_ROOT : root == me, is_leaf = root >= 0;
    int own = is_root && in_place;
    void *from = own ? MPI_IN_PLACE : in.data, *to = own ? MPI_IN_PLACE : out.data;

    if (is_root) put(&in, 0, n, 0, 0);
    RUN(Bcast, Ibcast, is_root ? in.data : out.data, n, is_root ? in.type : out.type, root, comm);
    if (is_leaf && !is_root) take(0, n, 0, 1, 0);
    nothing_else_arrived();

    for (int v = 0; v <= 1; v++) {
        int count = v ? share(me, 0) : n;
        lay_out(&out, v, 0);
        own ? put(&out, out.places[me], count, me, 0) : put(&in, 0, count, me, 0);
        if (v) RUN(Gatherv, Igatherv, from, count, in.type, out.data, out.counts, out.places,
                   out.type, root, comm);
        else RUN(Gather, Igather, from, n, in.type, out.data, n, out.type, root, comm);
        if (is_root) take_blocks(0);
        nothing_else_arrived();

        lay_out(&in, v, 0);
        for (int r = 0; r < peers; r++) put(&in, in.places[r], in.counts[r], 0, r);
        if (v) RUN(Scatterv, Iscatterv, in.data, in.counts, in.places, in.type, to, count,
                   out.type, root, comm);
        else RUN(Scatter, Iscatter, in.data, n, in.type, to, n, out.type, root, comm);
        if (is_leaf && !own) take(0, count, 0, 1, me);
        nothing_else_arrived();
    }

    if (in.step != 1 || out.step != 1) return;
    put(own ? &out : &in, 0, n, me, 0);
    RUN(Reduce, Ireduce, from, out.data, n, MPI_INT, MPI_SUM, root, comm);
    if (is_root) take(0, n, 0, peers, 0);
    nothing_else_arrived();
}

static void exchanges(void) {
    struct side *source = in_place ? &out : &in;
    void *from = in_place ? MPI_IN_PLACE : in.data;
    for (int v = 0; v <= 1; v++) {
        int count = v ? share(me, 0) : n;
        lay_out(&out, v, 0);
        put(source, in_place ? out.places[me] : 0, count, me, 0);
        if (v) RUN(Allgatherv, Iallgatherv, from, count, in.type, out.data, out.counts, out.places,
                   out.type, comm);
        else RUN(Allgather, Iallgather, from, n, in.type, out.data, n, out.type, comm);
        take_blocks(0);
        nothing_else_arrived();
    }
    for (int v = 0; v <= 2; v++) {
        lay_out(&in, v, me);
        lay_out(&out, v, me);
        for (int r = 0; r < peers; r++) put(source, out.places[r], out.counts[r], me, r);
        if (v == 0) RUN(Alltoall, Ialltoall, from, n, in.type, out.data, n, out.type, comm);
        if (v == 1) RUN(Alltoallv, Ialltoallv, from, in.counts, in.places, in.type, out.data,
                        out.counts, out.places, out.type, comm);
        if (v == 2) RUN(Alltoallw, Ialltoallw, from, in.counts, in.offsets, in.types, out.data,
                        out.counts, out.offsets, out.types, comm);
        take_blocks(me);
        nothing_else_arrived();
    }
}

static void reductions(void) {
    struct side *source = in_place ? &out : &in;
    void *from = in_place ? MPI_IN_PLACE : in.data;
    put(source, 0, n, me, 0);
    RUN(Allreduce, Iallreduce, from, out.data, n, MPI_INT, MPI_SUM, comm);
    take(0, n, 0, peers, 0);
    nothing_else_arrived();

    /* The two groups of an intercommunicator cut one vector into different numbers of blocks. */
    int block = inter ? n / blocks() * peers : n, counts[MOST], start = 0;
    for (int v = 0; v <= 1; v++) {
        for (int r = 0; r < locals; r++) counts[r] = block;
        if (v) counts[0] -= block, counts[locals - 1] += block;
        for (int r = start = 0; r < me; r++) start += counts[r];
        put(source, 0, block * locals, me, 0);
        if (v) RUN(Reduce_scatter, Ireduce_scatter, from, out.data, counts, MPI_INT, MPI_SUM, comm);
        else RUN(Reduce_scatter_block, Ireduce_scatter_block, from, out.data, block, MPI_INT,
                 MPI_SUM, comm);
        take(0, counts[me], 0, peers, start * blocks());
        in_place ? clear() : nothing_else_arrived();
    }

    if (inter) return;
    put(source, 0, n, me, 0);
    RUN(Scan, Iscan, from, out.data, n, MPI_INT, MPI_SUM, comm);
    take(0, n, 0, me + 1, 0);
    nothing_else_arrived();
    put(source, 0, n, me, 0);
    RUN(Exscan, Iexscan, from, out.data, n, MPI_INT, MPI_SUM, comm);
    if (me > 0) take(0, n, 0, me, 0);
    clear();
}

static void space(struct side *side, int step) {
    side->step = step;
    side->data = realloc(side->data, capacity() * step * sizeof(int));
    OK(MPI_Type_create_resized(MPI_INT, 0, step * sizeof(int), &side->type));
    OK(MPI_Type_commit(&side->type));
}

static void all_of_them(MPI_Comm on, int first_group, int passes) {
    CHECK(size <= MOST);
    comm = on;
    inter = comm != WORLD;
    OK(MPI_Comm_rank(comm, &me));
    OK(MPI_Comm_size(comm, &locals));
    OK(inter ? MPI_Comm_remote_size(comm, &peers) : MPI_Comm_size(comm, &peers));
    /* Each pass takes the next count, form and spacing; the periods have no common factor. */
    for (int pass = 0; pass < passes; pass++) {
        n = (int[]){0, 1, 11, 700 * 8 / blocks(), 20000 * 8 / blocks()}[pass % 5];
        form = pass % 3;
        in_place = !inter && pass % 2;
        space(&in, pass / 15 == 1 ? 2 : 1);
        space(&out, pass / 15 == 2 ? 3 : 1);
        clear();
        RUN(Barrier, Ibarrier, comm);
        if (!inter) rooted(pass / 2 % peers);
        else if (first_group == pass % 2) rooted(pass / 2 % peers);
        else rooted(pass / 2 % locals == me ? MPI_ROOT : MPI_PROC_NULL);
        exchanges();
        if (in.step == 1 && out.step == 1) reductions();
    }
}

CASE(every_collective_in_every_form) { all_of_them(WORLD, 0, 60); }

CASE(every_collective_at_every_count) { all_of_them(WORLD, 0, 10); }

CASE(every_collective_between_two_groups) {
    MPI_Comm half, both;
    OK(MPI_Comm_split(WORLD, rank % 2, -rank, &half));
    OK(MPI_Intercomm_create(half, 0, WORLD, size - 1 - (size - 1 - rank + 1) % 2, 0, &both));
    all_of_them(both, rank % 2, 60);
}

CASE(the_two_groups_may_send_different_amounts) {
    MPI_Comm half, both;
    int mine[MOST * 2], theirs[MOST * 2], first = rank == 0;
    for (int i = 0; i < LENGTH(mine); i++) mine[i] = 100 * rank + i;
    OK(MPI_Comm_split(WORLD, first, 0, &half));
    OK(MPI_Intercomm_create(half, 0, WORLD, first, 0, &both));
    OK(MPI_Allgather(mine, 1 + first, MPI_INT, theirs, 2 - first, MPI_INT, both));
    for (int i = 0; i < (first ? size - 1 : 2); i++) EQUAL(theirs[i], first ? 100 * (i + 1) : i);
    OK(MPI_Alltoall(mine, first, MPI_INT, theirs, !first, MPI_INT, both));
    if (!first) EQUAL(theirs[0], rank - 1);
    FAILS(MPI_Allreduce(MPI_IN_PLACE, theirs, 1, MPI_INT, MPI_SUM, both), MPI_ERR_BUFFER);
    FAILS(MPI_Scan(mine, theirs, 1, MPI_INT, MPI_SUM, both), MPI_ERR_COMM);
}

/* Each start reads the buffers afresh. */
CASE(persistent_collectives_start_again) {
    MPI_Request requests[2];
    MPI_Count counts[MOST];
    MPI_Aint places[MOST];
    int mine = 0, sum, all[MOST];
    for (int r = 0; r < size; r++) counts[r] = 1, places[r] = size - 1 - r;
    OK(MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, requests));
    OK(MPI_Allgatherv_init_c(&mine, 1, MPI_INT, all, counts, places, MPI_INT, WORLD, MPI_INFO_NULL,
                             requests + 1));
    for (int round = 0; round < 20; round++) {
        mine = round * rank;
        OK(MPI_Startall(2, requests));
        for (int i = 2; i--;) OK(MPI_Wait(requests + i, MPI_STATUS_IGNORE));
        EQUAL(sum, round * size * (size - 1) / 2);
        for (int r = 0; r < size; r++) EQUAL(all[size - 1 - r], round * r);
    }
    for (int i = 0; i < 2; i++) OK(MPI_Request_free(requests + i));
}

CASE(a_barrier_advances_an_earlier_receive) {
    static char data[1 << 20];
    MPI_Request request = MPI_REQUEST_NULL;
    memset(data, rank, sizeof data);
    if (rank == 0) OK(MPI_Irecv(data, sizeof data, MPI_CHAR, 1, 0, WORLD, &request));
    else OK(MPI_Send(data, sizeof data, MPI_CHAR, 0, 0, WORLD));
    OK(MPI_Barrier(WORLD));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    EQUAL(data[sizeof data - 1], 1);
}

/* What only the root looks at may be anything on the other ranks. */
CASE(data_for_an_empty_block_is_truncated) {
    int value = 1, counts[] = {0, 0}, places[] = {0, 0}, unused;
    int code = MPI_Gatherv(&value, rank, MPI_INT, &unused, counts, places, MPI_INT, 0, WORLD);
    FAILS(code, rank == 0 ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

CASE(only_significant_arguments_are_checked) {
    int one = 1, all[MOST], counts[MOST] = {-1};
    int is_root = rank == 0;
    OK(MPI_Gather(&one, 1, MPI_INT, is_root ? all : NULL, is_root ? 1 : -1,
                  is_root ? MPI_INT : MPI_DATATYPE_NULL, 0, WORLD));
    OK(MPI_Allgather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all, 1, MPI_INT, WORLD));
    OK(MPI_Exscan(&one, is_root ? NULL : all, 1, MPI_INT, MPI_SUM, WORLD));
    OK(MPI_Alltoall(NULL, 0, MPI_INT, NULL, 0, MPI_INT, WORLD));
    FAILS(MPI_Bcast(&one, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(&one, 1, MPI_INT, MPI_ROOT, WORLD), MPI_ERR_ROOT);
    FAILS(MPI_Bcast(&one, -1, MPI_INT, 0, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Bcast(&one, 1, MPI_DATATYPE_NULL, 0, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    FAILS(MPI_Allreduce(&one, &one, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allreduce(&one, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Allgatherv(&one, 1, MPI_INT, all, counts, counts, MPI_INT, WORLD), MPI_ERR_COUNT);
    FAILS(MPI_Allgather(all, 2, MPI_INT, counts, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
}

CASE(a_ranks_own_block_cannot_be_on_both_sides) {
    int all[MOST] = {0}, one = 1, zero = 0;
    MPI_Datatype type = MPI_INT;
    MPI_Comm self = MPI_COMM_SELF;
    FAILS(MPI_Gather(all, 1, type, all, 1, type, 0, self), MPI_ERR_BUFFER);
    FAILS(MPI_Scatter(all, 1, type, all, 1, type, 0, self), MPI_ERR_BUFFER);
    FAILS(MPI_Gatherv(all + 1, 1, type, all, &one, &one, type, 0, self), MPI_ERR_BUFFER);
    FAILS(MPI_Scatterv(all, &one, &one, type, all + 1, 1, type, 0, self), MPI_ERR_BUFFER);
    FAILS(MPI_Allgatherv(all, 1, type, all, &one, &zero, type, self), MPI_ERR_BUFFER);
    FAILS(MPI_Alltoallv(all, &one, &one, type, all, &one, &one, type, self), MPI_ERR_BUFFER);
    FAILS(MPI_Allgather(all + rank, 1, type, all, 1, type, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Exscan(all, all, 1, type, MPI_SUM, WORLD), MPI_ERR_BUFFER);
    OK(MPI_Alltoallv(all, &one, &zero, type, all, &one, &one, type, self));
    OK(MPI_Gather(all, 0, type, all, 0, type, 0, self));
}

/* Only a few pages are marked, so that a sender's buffer takes almost no memory. */
static void mark(char *data, size_t bytes, int who) {
    for (size_t at = bytes; at > 4096; at -= at / 8) data[at - 1] = who + at % 101;
}

static void has_marks(const char *data, size_t bytes, int who) {
    for (size_t at = bytes; at > 4096; at -= at / 8) EQUAL(data[at - 1], who + at % 101);
}

CASE(sizes_past_32_bits) {
    const size_t doubles = 363000000, block = 1100 << 20;
    char *data = calloc(doubles, sizeof(double));
    if (rank == 0) mark(data, doubles * sizeof(double), 1);
    OK(MPI_Bcast(data, doubles, MPI_DOUBLE, 0, WORLD));
    has_marks(data, doubles * sizeof(double), 1);
    free(data);

    MPI_Request request;
    int counts[] = {block / 4, block / 4}, places[] = {0, block / 4};
    char *sent = calloc(2, block), *got = calloc(2, block);
    for (int r = 0; r < 2; r++) mark(sent + r * block, block, 1 + 2 * rank + r);
    OK(MPI_Ialltoallv(sent, counts, places, MPI_INT, got, counts, places, MPI_INT, WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    for (int r = 0; r < 2; r++) has_marks(got + r * block, block, 1 + 2 * r + rank);
}
