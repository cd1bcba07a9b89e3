/* Grids and graphs: their creation and their queries. */
#include "check.h"

#define INTS(...) ((int[]){__VA_ARGS__})
#define SAME(actual, ...) EQUAL(memcmp(actual, INTS(__VA_ARGS__), sizeof INTS(__VA_ARGS__)), 0)

static int rank_in(MPI_Comm comm) {
    int result;
    OK(MPI_Comm_rank(comm, &result));
    return result;
}

static int kind_of(MPI_Comm comm) {
    int result;
    OK(MPI_Topo_test(comm, &result));
    return result;
}

/* Trades a communicator for its duplicate, which must keep the topology alive. */
static void duplicate(MPI_Comm *comm) {
    MPI_Comm old = *comm;
    OK(MPI_Comm_dup(old, comm));
    OK(MPI_Comm_free(&old));
}

CASE(dims_are_balanced_around_fixed_entries) {
    int three[] = {0, 0, 0}, fixed[] = {0, 3, 0};
    OK(MPI_Dims_create(5040, 3, three));
    SAME(three, 21, 16, 15);
    OK(MPI_Dims_create(216, 3, fixed));
    SAME(fixed, 9, 3, 8);
    OK(MPI_Dims_create(1, 0, NULL));
    FAILS(MPI_Dims_create(8, 2, INTS(-2, 0)), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(8, 2, INTS(3, 0)), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(8, 2, INTS(2, 2)), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(8, -1, three), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(2, 0, NULL), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(0, 1, INTS(0)), MPI_ERR_DIMS);
    FAILS(MPI_Dims_create(-4, 1, INTS(0)), MPI_ERR_DIMS);
}

CASE(print_dims) {
    int dims[] = {0, 0, 0};
    OK(MPI_Dims_create(size, 3, dims));
    if (rank == size - 1) printf("%d %d %d\n", dims[0], dims[1], dims[2]);
}

CASE(a_grid_answers_queries) {
    MPI_Comm grid, plain;
    int mapped, count, dims[2], periods[2], coords[2], from, to;
    OK(MPI_Cart_map(WORLD, 2, INTS(2, 3), INTS(0, 1), &mapped));
    EQUAL(mapped == MPI_UNDEFINED, rank >= 6);
    OK(MPI_Cart_create(WORLD, 2, INTS(2, 3), INTS(0, 1), 0, &grid));
    EQUAL(grid == MPI_COMM_NULL, rank >= 6);
    if (rank >= 6) return;
    duplicate(&grid);
    EQUAL(kind_of(grid), MPI_CART);
    OK(MPI_Cartdim_get(grid, &count));
    EQUAL(count, 2);
    OK(MPI_Cart_get(grid, 2, dims, periods, coords));
    SAME(dims, 2, 3);
    SAME(periods, 0, 1);
    SAME(coords, rank / 3, rank % 3);
    OK(MPI_Cart_coords(grid, 5, 2, coords));
    SAME(coords, 1, 2);
    OK(MPI_Cart_rank(grid, INTS(1, -5), &to));
    EQUAL(to, 4);
    OK(MPI_Cart_shift(grid, 0, 1, &from, &to));
    EQUAL(from, rank < 3 ? MPI_PROC_NULL : rank - 3);
    EQUAL(to, rank < 3 ? rank + 3 : MPI_PROC_NULL);
    OK(MPI_Cart_shift(grid, 1, -4, &from, &to));
    EQUAL(from, rank / 3 * 3 + (rank + 1) % 3);
    EQUAL(to, rank / 3 * 3 + (rank + 2) % 3);

    FAILS(MPI_Cart_rank(grid, INTS(2, 0), &to), MPI_ERR_ARG);
    FAILS(MPI_Cart_coords(grid, 6, 2, coords), MPI_ERR_RANK);
    FAILS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG);
    FAILS(MPI_Cart_shift(grid, 2, 1, &from, &to), MPI_ERR_ARG);
    FAILS(MPI_Graphdims_get(grid, &from, &to), MPI_ERR_TOPOLOGY);
    OK(MPI_Comm_split(grid, 0, 0, &plain));
    EQUAL(kind_of(plain), MPI_UNDEFINED);
    FAILS(MPI_Cartdim_get(plain, &count), MPI_ERR_TOPOLOGY);
}

CASE(a_grid_is_sliced_along_any_dimensions) {
    MPI_Comm grid, slice;
    int count, dims[2], periods[2], coords[2], sum;
    OK(MPI_Cart_create(WORLD, 3, INTS(2, 2, 2), INTS(0, 0, 1), 0, &grid));
    OK(MPI_Cart_sub(grid, INTS(1, 0, 1), &slice));
    OK(MPI_Cart_get(slice, 2, dims, periods, coords));
    SAME(dims, 2, 2);
    SAME(periods, 0, 1);
    SAME(coords, rank / 4, rank % 2);
    OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, slice));
    EQUAL(sum, rank & 2 ? 2 + 3 + 6 + 7 : 0 + 1 + 4 + 5);

    OK(MPI_Cart_sub(grid, INTS(0, 0, 0), &slice));
    if (getenv("PEER_MPI") && slice == MPI_COMM_NULL) return;
    OK(MPI_Cartdim_get(slice, &count));
    EQUAL(count, 0);
    OK(MPI_Comm_size(slice, &count));
    EQUAL(count, 1);
}

CASE(a_grid_of_no_dimensions_has_one_rank) {
    MPI_Comm grid;
    int only = -1;
    OK(MPI_Cart_create(WORLD, 0, NULL, NULL, 1, &grid));
    EQUAL(grid == MPI_COMM_NULL, rank > 0);
    if (rank > 0) return;
    OK(MPI_Cart_rank(grid, NULL, &only));
    EQUAL(only, 0);
    OK(MPI_Cart_get(grid, 0, NULL, NULL, NULL));
    OK(MPI_Neighbor_alltoall(NULL, 0, MPI_INT, NULL, 0, MPI_INT, grid));
}

CASE(impossible_topologies_are_refused) {
    MPI_Comm comm;
    FAILS(MPI_Cart_create(WORLD, 1, INTS(size + 1), INTS(0), 0, &comm), MPI_ERR_ARG);
    FAILS(MPI_Cart_create(WORLD, 2, INTS(65536, 65536), INTS(0, 0), 1, &comm), MPI_ERR_ARG);
    FAILS(MPI_Cart_create(WORLD, 2, INTS(-1, -1), INTS(0, 0), 0, &comm), MPI_ERR_DIMS);
    FAILS(MPI_Cart_create(WORLD, -1, INTS(1), INTS(0), 0, &comm), MPI_ERR_DIMS);
    FAILS(MPI_Graph_create(WORLD, 1, INTS(1), INTS(1), 0, &comm), MPI_ERR_RANK);
    FAILS(MPI_Graph_create(WORLD, 2, INTS(1, 0), INTS(0), 0, &comm), MPI_ERR_ARG);
    FAILS(MPI_Dist_graph_create_adjacent(WORLD, 1, &size, MPI_UNWEIGHTED, 0, NULL, MPI_UNWEIGHTED,
                                         MPI_INFO_NULL, 0, &comm), MPI_ERR_RANK);
    FAILS(MPI_Dist_graph_create_adjacent(WORLD, 1, &rank, INTS(-1), 1, &rank, INTS(1),
                                         MPI_INFO_NULL, 0, &comm), MPI_ERR_ARG);
    FAILS(MPI_Dist_graph_create(WORLD, 1, &size, INTS(1), &rank, MPI_UNWEIGHTED, MPI_INFO_NULL, 0,
                                &comm), MPI_ERR_RANK);
    FAILS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, &size, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY);
}

/* Prints the old rank in each cell of an open square grid, after using the new ranks every way. */
CASE(print_reordered) {
    MPI_Comm grid, row;
    int side = 1, mapped, old[size], dims[2], periods[2], coords[2], around[4];
    while (side * side < size) side++;
    OK(MPI_Cart_map(WORLD, 2, INTS(side, side), INTS(0, 0), &mapped));
    OK(MPI_Cart_create(WORLD, 2, INTS(side, side), INTS(0, 0), 1, &grid));
    int me = rank_in(grid);
    EQUAL(mapped, me);
    OK(MPI_Allgather(&rank, 1, MPI_INT, old, 1, MPI_INT, grid));
    EQUAL(old[me], rank);
    OK(MPI_Cart_get(grid, 2, dims, periods, coords));
    SAME(coords, me / side, me % side);

    OK(MPI_Neighbor_allgather(&rank, 1, MPI_INT, around, 1, MPI_INT, grid));
    for (int dim = 0; dim < 2; dim++) {
        int from, to, got, stride = dim ? 1 : side;
        MPI_Status status;
        OK(MPI_Cart_shift(grid, dim, 1, &from, &to));
        OK(MPI_Sendrecv(&rank, 1, MPI_INT, to, dim, &got, 1, MPI_INT, from, dim, grid, &status));
        if (coords[dim] + 1 < side) EQUAL(around[2 * dim + 1], old[me + stride]);
        if (coords[dim] == 0) continue;
        EQUAL(status.MPI_SOURCE, me - stride);
        EQUAL(got, old[me - stride]);
        EQUAL(around[2 * dim], got);
    }
    int first = rank;
    OK(MPI_Cart_sub(grid, INTS(0, 1), &row));
    EQUAL(rank_in(row), me % side);
    OK(MPI_Bcast(&first, 1, MPI_INT, 0, row));
    EQUAL(first, old[me - me % side]);
    for (int cell = 0; me == 0 && cell < size; cell++) printf("%d ", old[cell]);
}

CASE(a_graph_answers_queries) {
    MPI_Comm graph;
    int nodes, count, index[3], edges[5], mapped;
    OK(MPI_Graph_create(WORLD, 0, NULL, NULL, 0, &graph));
    EQUAL(graph, MPI_COMM_NULL);
    OK(MPI_Graph_map(WORLD, 3, INTS(3, 5, 5), INTS(1, 0, 1, 0, 0), &mapped));
    EQUAL(mapped, rank < 3 ? rank : MPI_UNDEFINED);
    OK(MPI_Graph_create(WORLD, 3, INTS(3, 5, 5), INTS(1, 0, 1, 0, 0), 1, &graph));
    EQUAL(graph == MPI_COMM_NULL, rank >= 3);
    if (rank >= 3) return;
    duplicate(&graph);
    EQUAL(kind_of(graph), MPI_GRAPH);
    OK(MPI_Graphdims_get(graph, &nodes, &count));
    SAME(INTS(nodes, count), 3, 5);
    OK(MPI_Graph_get(graph, 3, 5, index, edges));
    SAME(index, 3, 5, 5);
    SAME(edges, 1, 0, 1, 0, 0);
    OK(MPI_Graph_neighbors_count(graph, 2, &count));
    EQUAL(count, 0);
    OK(MPI_Graph_neighbors(graph, 1, 5, edges));
    SAME(edges, 0, 0, 1);
    FAILS(MPI_Graph_neighbors_count(graph, 3, &count), MPI_ERR_RANK);
}

CASE(adjacent_edges_keep_their_order_and_weights) {
    MPI_Comm graph;
    int in, out, weighted, from[] = {-1, -1}, to[] = {-1, -1}, weights[2][2] = {{0}};
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    OK(MPI_Dist_graph_create_adjacent(WORLD, 2, INTS(previous, rank), INTS(7, 0), 2,
                                      INTS(rank, next), INTS(0, 7), MPI_INFO_NULL, 1, &graph));
    duplicate(&graph);
    EQUAL(kind_of(graph), MPI_DIST_GRAPH);
    OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    SAME(INTS(in, out, weighted), 2, 2, 1);
    OK(MPI_Dist_graph_neighbors(graph, 1, from, MPI_UNWEIGHTED, 0, to, MPI_UNWEIGHTED));
    SAME(INTS(from[0], from[1], to[0]), previous, -1, -1);
    OK(MPI_Dist_graph_neighbors(graph, 2, from, weights[0], 2, to, weights[1]));
    SAME(from, previous, rank);
    SAME(to, rank, next);
    SAME(weights, 7, 0, 0, 7);

    for (int empty = 0; empty < 2; empty++) {
        int *none = empty ? MPI_WEIGHTS_EMPTY : MPI_UNWEIGHTED;
        OK(MPI_Dist_graph_create_adjacent(WORLD, 0, NULL, none, 0, NULL, none, MPI_INFO_NULL, 0, &graph));
        OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
        SAME(INTS(in, out, weighted), 0, 0, empty);
    }
}

/* Each rank but the first supplies, for every node, an edge to the next whose weight names both. */
CASE(any_rank_may_supply_any_edge) {
    MPI_Comm graph;
    int in, out, weighted, from[size], to[size], ones[size], weights[2][size], got[size];
    for (int node = 0; node < size; node++)
        from[node] = node, ones[node] = 1, to[node] = (node + 1) % size, weights[0][node] = 100 * node + rank;
    OK(MPI_Dist_graph_create(WORLD, rank ? size : 0, from, ones, to,
                             rank ? weights[0] : MPI_WEIGHTS_EMPTY, MPI_INFO_NULL, 0, &graph));
    OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    SAME(INTS(in, out, weighted), size - 1, size - 1, 1);
    OK(MPI_Dist_graph_neighbors(graph, size, from, weights[0], size, to, weights[1]));
    OK(MPI_Neighbor_alltoall(weights[1], 1, MPI_INT, got, 1, MPI_INT, graph));
    for (int edge = 0; edge < size - 1; edge++) {
        SAME(INTS(from[edge], to[edge]), (rank + size - 1) % size, (rank + 1) % size);
        EQUAL(weights[0][edge], 100 * from[edge] + edge + 1);
        EQUAL(got[edge], weights[0][edge]);
    }
}

CASE(an_edge_with_one_end_is_an_error_on_every_rank) {
    MPI_Comm graph;
    int got;
    OK(MPI_Dist_graph_create_adjacent(WORLD, rank == 0, INTS(1), MPI_UNWEIGHTED, 0, NULL,
                                      MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph));
    FAILS(MPI_Neighbor_allgather(&rank, 1, MPI_INT, &got, 1, MPI_INT, graph), MPI_ERR_TOPOLOGY);
}
