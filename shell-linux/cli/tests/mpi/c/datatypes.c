/* Derived datatypes through the C interface. The core's own tests cover the layouts at large. */
#include "check.h"

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

typedef MPI_Datatype Type;

static void has_bounds(Type type, MPI_Aint lb, MPI_Aint extent) {
    MPI_Aint bounds[2];
    OK(MPI_Type_get_extent(type, bounds, bounds + 1));
    EQUAL(bounds[0], lb);
    EQUAL(bounds[1], extent);
}

#define INTS(...) ((int[]){__VA_ARGS__})
#define AINTS(...) ((MPI_Aint[]){__VA_ARGS__})
#define COUNTS(...) ((MPI_Count[]){__VA_ARGS__})
#define TYPES(...) ((Type[]){__VA_ARGS__})

/* Makes `type`, and checks which ints it picks from an array of their own indices. */
#define PICKS(call, ...) (OK(call), picks(type, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)))

static void picks(Type type, const int *expected, int bytes) {
    int array[64], packed[64], position = 0;
    for (int i = 0; i < LENGTH(array); i++) array[i] = i;
    OK(MPI_Type_commit(&type));
    OK(MPI_Pack(array, 1, type, packed, sizeof packed, &position, WORLD));
    EQUAL(position, bytes);
    for (int i = 0; i < bytes / 4; i++) EQUAL(packed[i], expected[i]);
    OK(MPI_Type_free(&type));
}

CASE(each_constructor_picks_its_elements) {
    Type type;
    PICKS(MPI_Type_contiguous(3, MPI_INT, &type), 0, 1, 2);
    PICKS(MPI_Type_vector_c(2, 2, 5, MPI_INT, &type), 0, 1, 5, 6);
    PICKS(MPI_Type_create_hvector(3, 1, 12, MPI_INT, &type), 0, 3, 6);
    PICKS(MPI_Type_indexed(3, INTS(2, 0, 1), INTS(7, 1, 3), MPI_INT, &type), 7, 8, 3);
    PICKS(MPI_Type_create_hindexed_c(2, COUNTS(1, 2), COUNTS(8, 20), MPI_INT, &type), 2, 5, 6);
    PICKS(MPI_Type_create_indexed_block(3, 1, INTS(9, 5, 1), MPI_INT, &type), 9, 5, 1);
    PICKS(MPI_Type_create_hindexed_block(2, 2, AINTS(16, 0), MPI_INT, &type), 4, 5, 0, 1);
    PICKS(MPI_Type_create_struct(2, INTS(1, 1), AINTS(12, 0), TYPES(MPI_2INT, MPI_INT), &type),
          3, 4, 0);
    PICKS(MPI_Type_create_subarray(2, INTS(4, 5), INTS(2, 2), INTS(1, 3), MPI_ORDER_C, MPI_INT,
                                   &type),
          8, 9, 13, 14);
    PICKS(MPI_Type_create_subarray_c(2, COUNTS(4, 5), COUNTS(2, 2), COUNTS(1, 3),
                                     MPI_ORDER_FORTRAN, MPI_INT, &type),
          13, 14, 17, 18);
    PICKS(MPI_Type_create_darray(4, 3, 2, INTS(3, 7),
                                 INTS(MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC),
                                 INTS(MPI_DISTRIBUTE_DFLT_DARG, 2), INTS(2, 2), MPI_ORDER_C,
                                 MPI_INT, &type),
          16, 17, 20);
}

CASE(bounds_follow_padding_and_markers) {
    Type type, outer;
    OK(MPI_Type_create_struct(2, INTS(1, 1), AINTS(0, 8), TYPES(MPI_DOUBLE, MPI_CHAR), &type));
    has_bounds(type, 0, 16);
    OK(MPI_Type_vector(3, 1, -2, type, &outer));
    has_bounds(outer, -64, 80);
    OK(MPI_Type_create_resized(MPI_INT, -3, 9, &type));
    OK(MPI_Type_contiguous(2, type, &outer));
    has_bounds(outer, -3, 18);
    OK(MPI_Type_contiguous(0, type, &outer));
    has_bounds(outer, 0, 0);
#ifdef MPI_LB
    OK(MPI_Type_struct(3, INTS(1, 1, 1), AINTS(-3, 0, 6), TYPES(MPI_LB, MPI_INT, MPI_UB), &type));
    has_bounds(type, -3, 9);
    /* With no MPI_UB, the upper bound is the end of the last entry, which here is the MPI_LB. */
    OK(MPI_Type_struct(1, INTS(1), AINTS(10), TYPES(MPI_LB), &type));
    has_bounds(type, 10, 0);
#endif
    has_bounds(MPI_SHORT_INT, 0, sizeof(struct { short value; int index; }));
    has_bounds(MPI_LONG_DOUBLE_INT, 0, sizeof(struct { long double value; int index; }));
}

CASE(contents_give_back_the_call) {
    Type inner, type, types[1];
    int integers[3], counts[3], combiner, size_of_one;
    MPI_Aint addresses[1];
    MPI_Count large[4];
    OK(MPI_Type_contiguous(5, MPI_INT, &inner));
    OK(MPI_Type_create_hvector(2, 3, 100, inner, &type));
    OK(MPI_Type_free(&inner));
    OK(MPI_Type_get_envelope(type, counts, counts + 1, counts + 2, &combiner));
    CHECK(counts[0] == 2 && counts[1] == 1 && counts[2] == 1 && combiner == MPI_COMBINER_HVECTOR);
    OK(MPI_Type_get_contents(type, 3, 1, 1, integers, addresses, types));
    CHECK(integers[0] == 2 && integers[1] == 3 && addresses[0] == 100);
    OK(MPI_Type_free(&type));
    OK(MPI_Type_size(types[0], &size_of_one));
    EQUAL(size_of_one, 20);
    OK(MPI_Type_free(types));

    OK(MPI_Type_vector_c(3LL << 30, 1, 2, MPI_CHAR, &type));
    OK(MPI_Type_get_envelope_c(type, large, large + 1, large + 2, large + 3, &combiner));
    CHECK(large[0] == 0 && large[1] == 0 && large[2] == 3 && large[3] == 1);
    OK(MPI_Type_get_contents_c(type, 0, 0, 4, 1, NULL, NULL, large, types));
    CHECK(large[0] == 3LL << 30 && large[1] == 1 && large[2] == 2 && types[0] == MPI_CHAR);
    OK(MPI_Type_size(type, &size_of_one));
    EQUAL(size_of_one, MPI_UNDEFINED);
    CHECK(MPI_Type_get_envelope(type, counts, counts + 1, counts + 2, &combiner) != MPI_SUCCESS);
}

struct record {
    char letter;
    double value;
    short marks[3];
};

static Type record_type(MPI_Aint base) {
    Type type;
    MPI_Aint *places = AINTS(base, base + offsetof(struct record, value),
                             base + offsetof(struct record, marks));
    OK(MPI_Type_create_struct(3, INTS(1, 1, 3), places, TYPES(MPI_CHAR, MPI_DOUBLE, MPI_SHORT),
                              &type));
    OK(MPI_Type_commit(&type));
    return type;
}

/* Large enough for fragments to end inside fields. The sender uses absolute addresses. */
CASE(records_travel_from_bottom) {
    enum { N = 20000 };
    static struct record sent[N], got[N + 1];
    MPI_Aint base;
    MPI_Status status;
    int count;
    for (int i = 0; i < N; i++) sent[i] = (struct record){i, i + rank, {i, -i, 7}};
    OK(MPI_Get_address(sent, &base));
    Type relative = record_type(0);
    OK(MPI_Sendrecv(MPI_BOTTOM, N, record_type(base), (rank + 1) % size, 0, got, N + 1, relative,
                    MPI_ANY_SOURCE, 0, WORLD, &status));
    for (int i = 0; i < N; i++)
        CHECK(got[i].letter == (char)i && got[i].value == i + status.MPI_SOURCE &&
              got[i].marks[1] == -i && got[i].marks[2] == 7);
    OK(MPI_Get_elements(&status, relative, &count));
    EQUAL(count, 5 * N);

    OK(MPI_Status_set_elements(&status, MPI_BYTE, 15 + 11));
    OK(MPI_Get_count(&status, relative, &count));
    EQUAL(count, MPI_UNDEFINED);
    OK(MPI_Get_elements(&status, relative, &count));
    EQUAL(count, 5 + 3);
}

/* Packs `value` as external32, compares the bytes, and unpacks them again. */
#define STORED_AS(c_type, value, type, bytes)                                                      \
    do {                                                                                           \
        c_type original = value, back = 0;                                                         \
        char stored[32];                                                                           \
        MPI_Aint end = 0, position = 0;                                                            \
        OK(MPI_Pack_external("external32", &original, 1, type, stored, sizeof stored, &end));      \
        CHECK(end == sizeof bytes - 1 && memcmp(stored, bytes, end) == 0);                         \
        OK(MPI_Unpack_external("external32", stored, end, &position, &back, 1, type));             \
        CHECK(back == original && position == end);                                                \
    } while (0)

CASE(external32_is_big_endian_with_fixed_sizes) {
    STORED_AS(short, 0x0102, MPI_SHORT, "\1\2");
    STORED_AS(long, -2, MPI_LONG, "\xff\xff\xff\xfe");
    STORED_AS(unsigned long, 0xfffffffe, MPI_UNSIGNED_LONG, "\xff\xff\xff\xfe");
    STORED_AS(wchar_t, 0x20ac, MPI_WCHAR, "\x20\xac");
    STORED_AS(double, -2.5, MPI_DOUBLE, "\xc0\x04\0\0\0\0\0\0");
    STORED_AS(float _Complex, 1 + 2i, MPI_C_FLOAT_COMPLEX, "\x3f\x80\0\0\x40\0\0\0");
    STORED_AS(long double, 1.5L + 0x1p-63L, MPI_LONG_DOUBLE,
              "\x3f\xff\x80\0\0\0\0\0\0\x02\0\0\0\0\0\0");
}

CASE(bad_datatype_arguments_are_refused) {
    Type type = MPI_INT;
    int data[4] = {0}, position = 0;
    FAILS(MPI_Type_free(&type), MPI_ERR_TYPE);
    FAILS(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    FAILS(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_COUNT);
    FAILS(MPI_Type_create_subarray(1, INTS(4), INTS(2), INTS(3), MPI_ORDER_C, MPI_INT, &type),
          MPI_ERR_ARG);
    FAILS(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
    OK(MPI_Type_contiguous(2, MPI_INT, &type));
    FAILS(MPI_Pack(data, 1, type, data + 2, 8, &position, WORLD), MPI_ERR_TYPE);
    FAILS(MPI_Pack(NULL, 1, MPI_INT, data, 8, &position, WORLD), MPI_ERR_BUFFER);
    FAILS(MPI_Pack(data, 2, MPI_INT, data + 2, 7, &position, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Unpack(data, 7, &position, data + 2, 2, MPI_INT, WORLD), MPI_ERR_TRUNCATE);
    FAILS(MPI_Pack_size(INT_MAX, MPI_INT, WORLD, data), MPI_ERR_VALUE_TOO_LARGE);
    FAILS(MPI_Type_contiguous_c(INT64_MAX, MPI_INT, &type), MPI_ERR_ARG);
    EQUAL(position, 0);
}
