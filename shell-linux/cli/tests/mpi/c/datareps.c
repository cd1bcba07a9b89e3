/* Files whose bytes are not those of memory. */
#include "files.h"

static void has_bytes(const char *expected, int count) {
    char bytes[64];
    FILE *stream = fopen("data", "rb");
    EQUAL(fread(bytes, 1, sizeof bytes, stream), count);
    CHECK(memcmp(bytes, expected, count) == 0);
    fclose(stream);
}

static MPI_Aint extent_in_file(MPI_Datatype type) {
    MPI_Aint extent;
    OK(MPI_File_get_type_extent(file, type, &extent));
    return extent;
}

/* A long has 4 bytes there. A stride in elements shrinks with it, and one in bytes does not. */
CASE(external32_has_its_own_sizes_and_order) {
    long out[] = {0x01020304, -2, 5}, in[] = {0, 0, 0, 77};
    MPI_Datatype in_elements, in_bytes, etype, filetype;
    char name[MPI_MAX_DATAREP_STRING];
    MPI_Request request;
    MPI_Offset at;
    OK(MPI_Type_vector(3, 1, 2, MPI_LONG, &in_elements));
    OK(MPI_Type_create_hvector_c(3, 1, 16, MPI_LONG, &in_bytes));
    OK(MPI_Type_commit(&in_elements));
    begin();
    OK(MPI_File_set_view(file, 1, MPI_LONG, in_elements, "external32", NO_INFO));
    EQUAL(extent_in_file(in_elements), 20);
    EQUAL(extent_in_file(in_bytes), 36);
    OK(MPI_Type_free(&in_elements));
    OK(MPI_File_write_all(file, out, 3, MPI_LONG, &status));
    EQUAL(count_of(MPI_LONG), 3);
    has_bytes("\0\1\2\3\4\0\0\0\0\377\377\377\376\0\0\0\0\0\0\0\5", 21);
    OK(MPI_File_iread_at(file, 0, in, 4, MPI_LONG, &request));
    OK(MPI_Wait(&request, &status));
    EQUAL(count_of(MPI_LONG), 3);
    CHECK(memcmp(in, out, sizeof out) == 0 && in[3] == 77);
    OK(MPI_File_get_view(file, &at, &etype, &filetype, name));
    CHECK(at == 1 && etype == MPI_LONG && strcmp(name, "external32") == 0);
    OK(MPI_File_set_view(file, 0, etype, filetype, "INTERNAL", NO_INFO));
    EQUAL(extent_in_file(filetype), 40);
    OK(MPI_Type_free(&filetype));
    end();
}

/* The representation "digits" has a digit for an int, and two for a double. */
struct record {
    int ints[2];
    double real;
};

static int digits_extent(MPI_Datatype type, MPI_Aint *extent, void *state) {
    *extent = type == MPI_INT ? 1 : 2;
    return type == MPI_INT || type == MPI_DOUBLE ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int to_digits(void *memory, MPI_Datatype type, int count, void *text, MPI_Offset at, void *state) {
    for (char *next = text; count--; at++) {
        struct record *it = (struct record *)memory + at / 3;
        if (at % 3 == 2) *next++ = '0' + it->real / 10;
        *next++ = '0' + (at % 3 == 2 ? (int)it->real % 10 : it->ints[at % 3]);
    }
    return *(int *)state;
}

static int from_digits(void *memory, MPI_Datatype type, int count, void *text, MPI_Offset at, void *state) {
    for (char *next = text; count--; at++, next++) {
        struct record *it = (struct record *)memory + at / 3;
        if (at % 3 < 2) it->ints[at % 3] = *next - '0';
        else it->real = 10 * (next[0] - '0') + next[1] - '0', next++;
    }
    return *(int *)state;
}

CASE(a_registered_representation_converts_item_by_item) {
    struct record out[] = {{{1, 2}, 34}, {{5, 6}, 78}}, in[2] = {0};
    int answer = MPI_SUCCESS, items;
    MPI_Datatype record;
    OK(MPI_Type_create_struct(2, (int[]){2, 1}, (MPI_Aint[]){0, 8}, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &record));
    OK(MPI_Type_commit(&record));
    OK(MPI_Register_datarep("digits", from_digits, to_digits, digits_extent, &answer));
    FAILS(MPI_Register_datarep("digits", NULL, NULL, digits_extent, NULL), MPI_ERR_DUP_DATAREP);
    FAILS(MPI_Register_datarep("native", NULL, NULL, digits_extent, NULL), MPI_ERR_DUP_DATAREP);
    begin();
    FAILS(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "letters", NO_INFO), MPI_ERR_UNSUPPORTED_DATAREP);
    FAILS(MPI_File_set_view(file, 0, MPI_CHAR, MPI_CHAR, "digits", NO_INFO), MPI_ERR_CONVERSION);
    OK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "digits", NO_INFO));
    EQUAL(extent_in_file(MPI_DOUBLE), 2);
    OK(MPI_File_write(file, out, 2, record, &status));
    EQUAL(count_of(record), 2);
    has_bytes("12345678", 8);
    OK(MPI_File_set_size(file, 7));
    OK(MPI_File_read_at_all_begin(file, 0, in, 2, record));
    OK(MPI_File_read_at_all_end(file, in, &status));
    OK(MPI_Get_elements(&status, record, &items));
    CHECK(items == 5 && in[0].real == 34 && in[1].ints[1] == 6 && in[1].real == 0);
    answer = MPI_ERR_OTHER;
    FAILS(MPI_File_write(file, out, 2, record, &status), MPI_ERR_CONVERSION);
    FAILS(MPI_File_read_at(file, 0, in, 2, record, &status), MPI_ERR_CONVERSION);
    EQUAL(file_size(), 7);
    end();
}
