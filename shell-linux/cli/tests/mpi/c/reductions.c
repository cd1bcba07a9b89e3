/* Reductions that other libraries have got wrong. */
#define MAKES_NANS
#include "check.h"

#include <math.h>
#include <stdint.h>

/* An element is the map x -> a x + b, as two words that may have a gap between them, which no
 * reduction may touch. Composing such maps does not commute. */
enum { GAP = 0x6a9, LARGE = 65536 };

static void compose(void *left, void *right, int *count, MPI_Datatype *type) {
    MPI_Aint lb, extent;
    OK(MPI_Type_get_extent(*type, &lb, &extent));
    EQUAL(((uintptr_t)left | (uintptr_t)right) % sizeof(uint64_t), 0);
    int words = extent / sizeof(uint64_t);
    for (long i = 0; i < *count; i++) {
        uint64_t *l = (uint64_t *)left + i * words, *r = (uint64_t *)right + i * words;
        r[words - 1] = l[0] * r[words - 1] + l[words - 1];
        r[0] *= l[0];
    }
}

static MPI_Op affine_op(void) {
    MPI_Op op;
    OK(MPI_Op_create(compose, 0, &op));
    return op;
}

/* Two words `stride` apart: 1 is dense, and 2 leaves the gap. */
static MPI_Datatype affine_type(int stride) {
    MPI_Datatype type;
    OK(MPI_Type_vector(2, 1, stride, MPI_UINT64_T, &type));
    OK(MPI_Type_commit(&type));
    return type;
}

static uint64_t *filled(int stride, long count, uint64_t a, uint64_t b) {
    uint64_t *words = malloc(count * 3 * sizeof *words), *at = words;
    for (long i = 0; i < count; i++, at += stride + 1) at[1] = GAP, at[0] = a, at[stride] = b;
    return words;
}

/* Checks for the composition of the first `ranks` ranks' maps, and frees the buffer. */
static void holds_prefix(uint64_t *words, int stride, long count, int ranks) {
    static const uint64_t a[] = {0, 2, 4, 8, 16}, b[] = {0, 1, 5, 17, 49};
    uint64_t *expected = filled(stride, count, a[ranks], b[ranks]);
    for (long i = 0; i < count * (stride + 1); i++) EQUAL(words[i], expected[i]);
    free(expected), free(words);
}

static void affine_everywhere(int stride, int count, int in_place) {
    MPI_Op op = affine_op();
    MPI_Datatype type = affine_type(stride);
    MPI_Request request;
    uint64_t *mine = filled(stride, (long)count * size, 2, rank + 1), *out;
    void *in = in_place ? MPI_IN_PLACE : mine;
#define FRESH(n) (out = in_place ? filled(stride, n, 2, rank + 1) : filled(stride, n, 0, 0))
    for (int root = 0; root < size; root++) {
        OK(MPI_Ireduce(rank == root ? in : mine, FRESH(count), count, type, op, root, WORLD,
                       &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        rank == root ? holds_prefix(out, stride, count, size) : free(out);
    }
    OK(MPI_Iallreduce(in, FRESH(count), count, type, op, WORLD, &request));
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    holds_prefix(out, stride, count, size);
    OK(MPI_Allreduce(in, FRESH(count), count, type, op, WORLD));
    holds_prefix(out, stride, count, size);
    OK(MPI_Scan(in, FRESH(count), count, type, op, WORLD));
    holds_prefix(out, stride, count, rank + 1);
    OK(MPI_Exscan(in, FRESH(count), count, type, op, WORLD));
    rank > 0 ? holds_prefix(out, stride, count, rank) : free(out);
    int counts[] = {count, count, count, count};
    OK(MPI_Reduce_scatter(in, FRESH((long)count * size), counts, type, op, WORLD));
    holds_prefix(out, stride, count, size);
    OK(MPI_Reduce_scatter_block(in, FRESH((long)count * size), count, type, op, WORLD));
    holds_prefix(out, stride, count, size);
    uint64_t *original = filled(stride, (long)count * size, 2, rank + 1);
    EQUAL(memcmp(mine, original, (long)count * size * (stride + 1) * sizeof *mine), 0);
    free(mine), free(original);
}

CASE(operands_combine_in_rank_order) {
    for (int stride = 1; stride <= 2; stride++)
        for (int in_place = 0; in_place <= 1; in_place++) {
            affine_everywhere(stride, 1, in_place);
            affine_everywhere(stride, LARGE, in_place);
        }
}

static void spoil(void *left, void *right, int *count, MPI_Datatype *type) { CHECK(0); }

CASE(a_freed_op_and_type_last_until_wait) {
    MPI_Op op = affine_op();
    MPI_Datatype type = affine_type(2);
    MPI_Request requests[2];
    uint64_t *mine = filled(2, LARGE, 2, rank + 1);
    uint64_t *out = filled(2, LARGE, 0, 0), *later = filled(2, LARGE, 0, 0);
    OK(MPI_Iallreduce(mine, out, LARGE, type, op, WORLD, requests));
    OK(MPI_Allreduce_init(mine, later, LARGE, type, op, WORLD, MPI_INFO_NULL, requests + 1));
    OK(MPI_Op_free(&op));
    OK(MPI_Type_free(&type));
    for (int i = 0; i < 40; i++) {
        OK(MPI_Op_create(spoil, 1, &op));
        OK(MPI_Type_contiguous(i, MPI_CHAR, &type));
    }
    OK(MPI_Start(requests + 1));
    for (int i = 0; i < 2; i++) OK(MPI_Wait(requests + i, MPI_STATUS_IGNORE));
    holds_prefix(out, 2, LARGE, size);
    holds_prefix(later, 2, LARGE, size);
    OK(MPI_Request_free(requests + 1));
}

static void add_rows(void *left, void *right, int *count, MPI_Datatype *type) {
    int bytes;
    OK(MPI_Type_size(*type, &bytes));
    for (long i = 0; i < (long)*count * bytes / 4; i++) ((int *)right)[i] += ((int *)left)[i];
}

/* An element may be empty, or larger than any fragment. */
CASE(elements_of_any_size_reduce) {
    static int in[3 * 100003], out[3 * 100003];
    const int widths[] = {0, 3, 1001, 100003};
    MPI_Op op;
    MPI_Datatype row;
    OK(MPI_Op_create(add_rows, 1, &op));
    for (int i = 0; i < LENGTH(in); i++) in[i] = i + rank;
    for (int w = 0; w < LENGTH(widths); w++) {
        OK(MPI_Type_contiguous(widths[w], MPI_INT, &row));
        OK(MPI_Type_commit(&row));
        OK(MPI_Allreduce(in, out, 3, row, op, WORLD));
        for (int i = 0; i < 3 * widths[w]; i++) EQUAL(out[i], i * size + size * (size - 1) / 2);
    }
}

CASE(an_in_place_ireduce_keeps_the_roots_share) {
    static int values[16384];
    MPI_Request request;
    for (int root = 0; root < size; root++) {
        for (int i = 0; i < LENGTH(values); i++) values[i] = rank + 1;
        OK(MPI_Ireduce(rank == root ? MPI_IN_PLACE : values, rank == root ? values : NULL,
                       LENGTH(values), MPI_INT, MPI_SUM, root, WORLD, &request));
        OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int i = 0; i < LENGTH(values); i++) EQUAL(values[i], rank == root ? 10 : rank + 1);
    }
}

CASE(integers_wrap_and_know_their_sign) {
    const int counts[] = {8, 16, 300};
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,     MPI_UNSIGNED,
                                  MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T,
                                  MPI_UINT16_T,      MPI_UINT32_T,           MPI_UINT64_T};
    unsigned char in[300 * 8], out[300 * 8];
    for (int c = 0; c < LENGTH(counts); c++) {
        memset(in, rank ? 253 : 5, sizeof in);
        OK(MPI_Allreduce(in, out, counts[c], MPI_UINT8_T, MPI_SUM, WORLD));
        for (int i = 0; i < counts[c]; i++) EQUAL(out[i], 2);
        memset(in, rank ? 0xff : 0, sizeof in);
        for (int t = 0, width; t < LENGTH(types); t++) {
            OK(MPI_Type_size(types[t], &width));
            memset(out, 1, sizeof out);
            OK(MPI_Allreduce(in, out, counts[c], types[t], MPI_MIN, WORLD));
            for (int i = 0; i < counts[c] * width; i++) EQUAL(out[i], 0);
        }
    }
}

CASE(sized_integers_and_logicals_use_all_their_bytes) {
    const __int128 big = (__int128)1 << 100;
    const struct {
        MPI_Op op;
        __int128 expected;
    } results[] = {{MPI_SUM, -3}, {MPI_MAX, big - 1}, {MPI_MIN, -big - 1},
                   {MPI_PROD, -1}, {MPI_BXOR, (big - 1) ^ -1 ^ (-big - 1)}};
    __int128 own = (rank - 1) * big - 1, result;
    MPI_Datatype type;
    OK(MPI_Type_match_size(MPI_TYPECLASS_INTEGER, 16, &type));
    CHECK(type == MPI_INTEGER16);
    for (int i = 0; i < LENGTH(results); i++) {
        OK(MPI_Allreduce(&own, &result, 1, type, results[i].op, WORLD));
        CHECK(result == results[i].expected);
    }

    const MPI_Datatype logicals[] = {
        MPI_LOGICAL1, MPI_LOGICAL2, MPI_LOGICAL4, MPI_LOGICAL8,
#ifdef MPI_LOGICAL16
        MPI_LOGICAL16,
#endif
    };
    for (int i = 0, bytes = 1; i < LENGTH(logicals); i++, bytes *= 2) {
        /* The first is true on all ranks, by its highest byte alone, and the second on one. */
        char truths[33] = {0}, expected[33] = {1};
        truths[bytes - 1] = 1, truths[bytes] = rank == 1, truths[2 * bytes] = expected[2 * bytes] = rank;
        OK(MPI_Allreduce(MPI_IN_PLACE, truths, 2, logicals[i], MPI_LAND, WORLD));
        CHECK(memcmp(truths, expected, sizeof truths) == 0);
        FAILS(MPI_Allreduce(MPI_IN_PLACE, truths, 2, logicals[i], MPI_SUM, WORLD), MPI_ERR_OP);
#ifdef MPIX_TYPECLASS_LOGICAL
        OK(MPI_Type_match_size(MPIX_TYPECLASS_LOGICAL, bytes, &type));
        CHECK(type == logicals[i]);
#endif
    }
}

CASE(floats_reduce_at_any_offset_and_count) {
    float in[150], out[150];
    for (int i = 0; i < LENGTH(in); i++) in[i] = 0.1f * i + rank;
    for (int offset = 0; offset <= 15; offset++)
        for (int count = 0; count <= 130; count++) {
            memset(out, 0, sizeof out);
            OK(MPI_Allreduce(in + offset, out + offset, count, MPI_FLOAT, MPI_SUM, WORLD));
            for (int i = 0; i < LENGTH(out); i++)
                CHECK(out[i] == (i >= offset && i < offset + count ? 0.1f * i + (0.1f * i + 1) : 0));
        }
}

CASE(a_nan_wins_and_minus_zero_is_least) {
    double in[4 * 37], least[4 * 37], greatest[4 * 37];
    for (int i = 0; i < LENGTH(in); i++)
        in[i] = i % 2 == rank ? (i % 4 < 2 ? NAN : -0.0) : (i % 4 < 2 ? 1 : 0.0);
    OK(MPI_Allreduce(in, least, LENGTH(in), MPI_DOUBLE, MPI_MIN, WORLD));
    OK(MPI_Allreduce(in, greatest, LENGTH(in), MPI_DOUBLE, MPI_MAX, WORLD));
    for (int i = 0; i < LENGTH(in); i++)
        if (i % 4 < 2) CHECK(isnan(least[i]) && isnan(greatest[i]));
        else CHECK(least[i] == 0 && signbit(least[i]) && greatest[i] == 0 && !signbit(greatest[i]));
}

/* Every order of these additions rounds differently, and the ranks arrive in every order. */
CASE(sums_have_the_same_bits_everywhere) {
    static double in[LARGE], first[LARGE], out[LARGE];
    for (int i = 0; i < LARGE; i++) in[i] = (double[]){1e16, 1, -1e16, 1}[(rank + i) % 4];
    for (int count = 1; count <= LARGE; count *= 256) {
        OK(MPI_Allreduce(in, first, count, MPI_DOUBLE, MPI_SUM, WORLD));
        OK(MPI_Bcast(first, count, MPI_DOUBLE, 0, WORLD));
        for (int late = 0; late < size; late++) {
            for (double end = MPI_Wtime() + 2e-3; rank == late && MPI_Wtime() < end;) {}
            OK(MPI_Allreduce(in, out, count, MPI_DOUBLE, MPI_SUM, WORLD));
            EQUAL(memcmp(out, first, count * sizeof *out), 0);
        }
    }
}

#define LOCATES(c_type, type)                                                                      \
    do {                                                                                           \
        struct { c_type value; int index; } in[999], least[999], greatest[999];                    \
        for (int i = 0; i < 999; i++) in[i].value = (rank + i) % 2 - 1, in[i].index = 9 - rank;    \
        OK(MPI_Allreduce(in, least, 999, type, MPI_MINLOC, WORLD));                                \
        OK(MPI_Allreduce(in, greatest, 999, type, MPI_MAXLOC, WORLD));                             \
        OK(MPI_Reduce_local(least, in, 999, type, MPI_MINLOC));                                    \
        for (int i = 0; i < 999; i++) {                                                            \
            CHECK(least[i].value == -1 && least[i].index == 7 + i % 2);                            \
            CHECK(greatest[i].value == 0 && greatest[i].index == 8 - i % 2);                       \
            CHECK(in[i].value == -1 && in[i].index == least[i].index);                             \
        }                                                                                          \
    } while (0)

/* Terms of many magnitudes, whose sum depends on their order. */
static double term(int of, int at) { return (1 + (at * 7 + of * 13) % 11) / 3.0 * (1 << (at + of * 5) % 23); }

/* For seven ranks under `reproducible`. */
CASE(sums_follow_one_balanced_tree) {
    for (int count = 7; count <= 70000; count *= 100) {
        double *mine = malloc(3 * count * sizeof *mine), *sums = mine + count, *right = sums + count;
        for (int i = 0; i < count; i++) {
            mine[i] = term(rank, i);
            right[i] = ((term(0, i) + term(1, i)) + (term(2, i) + term(3, i))) +
                       ((term(4, i) + term(5, i)) + term(6, i));
        }
        OK(MPI_Allreduce(mine, sums, count, MPI_DOUBLE, MPI_SUM, WORLD));
        CHECK(memcmp(sums, right, count * sizeof *sums) == 0);
        for (int root = 0; root < size; root += 3) {
            memset(sums, 0, count * sizeof *sums);
            OK(MPI_Reduce(mine, sums, count, MPI_DOUBLE, MPI_SUM, root, WORLD));
            CHECK(rank != root || memcmp(sums, right, count * sizeof *sums) == 0);
        }
        OK(MPI_Reduce_scatter_block(mine, sums, count / 7, MPI_DOUBLE, MPI_SUM, WORLD));
        CHECK(memcmp(sums, right + count / 7 * rank, count / 7 * sizeof *sums) == 0);
        free(mine);
    }
}

CASE(ties_go_to_the_lower_index) {
    LOCATES(short, MPI_SHORT_INT);
    LOCATES(int, MPI_2INT);
    LOCATES(long, MPI_LONG_INT);
    LOCATES(float, MPI_FLOAT_INT);
    LOCATES(double, MPI_DOUBLE_INT);
    LOCATES(long double, MPI_LONG_DOUBLE_INT);
}

#define AGREES(c_type, type, op, expression)                                                       \
    for (int i = 0; i < 20000; i++) {                                                              \
        c_type a = ldexpl(rand() / 3.0L, rand() % 24 - 44) / (c_type)7, b = (c_type)1 / (i - 999); \
        c_type result = b, expected = expression;                                                  \
        OK(MPI_Reduce_local(&a, &result, 1, type, op));                                            \
        CHECK(result == expected || expected != expected);                                         \
    }

#define MATCHES_THE_COMPILER(c_type, type)                                                         \
    AGREES(c_type, type, MPI_SUM, a + b)                                                           \
    AGREES(c_type, type, MPI_PROD, a * b)                                                          \
    AGREES(c_type, type, MPI_MIN, a < b ? a : b)

CASE(software_floats_match_the_compiler) {
    MATCHES_THE_COMPILER(long double, MPI_LONG_DOUBLE)
    MATCHES_THE_COMPILER(__float128, MPI_REAL16)
#ifdef __FLT16_MAX__
    MATCHES_THE_COMPILER(_Float16, MPI_REAL2)
#endif
    long double _Complex left = 1.5L + 2i, right = 3 - 0.25i;
    OK(MPI_Reduce_local(&left, &right, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD));
    CHECK(right == 5 + 5.625i);
}

CASE(undefined_reductions_are_refused) {
    double in[2] = {0}, out[2] = {0};
    MPI_Op sum = MPI_SUM;
    FAILS(MPI_Allreduce(in, out, 1, MPI_DOUBLE, MPI_BAND, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(in, out, 1, MPI_BYTE, MPI_SUM, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_MINLOC, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, WORLD), MPI_ERR_OP);
    FAILS(MPI_Allreduce(in, out, 1, affine_type(1), MPI_SUM, WORLD), MPI_ERR_OP);
    FAILS(MPI_Reduce_local(in, in, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER);
    FAILS(MPI_Reduce_local(MPI_IN_PLACE, out, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER);
    FAILS(MPI_Op_free(&sum), MPI_ERR_OP);
}
