//! The C library, tested as its users see it: C programs, built with `mpicc` and run with `mpiexec`.

mod harness;

use harness::cases;

cases!(info: pairs_keep_their_order on [1], strings_are_cut_to_fit on [1]);
