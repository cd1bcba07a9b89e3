//! Calls on more than 2 GiB of real memory. They are slow, so they run with one ABI: what depends on
//! the ABI is a large count in a status, and `statuses_survive_conversion` checks that with each.

use crate::harness::{job, succeeds};

#[test]
#[ignore = "needs 6 GiB of memory"]
fn collectives() {
    succeeds(&mut job("collectives", "sizes_past_32_bits", 2));
}

#[test]
#[ignore = "needs 4 GiB of memory and 2 GiB of disk"]
fn a_file() {
    succeeds(&mut job("files", "more_bytes_than_an_int_counts_are_written_and_read", 1));
}

#[test]
#[ignore = "needs 4 GiB of memory"]
fn a_window() {
    succeeds(&mut job("window_data", "more_bytes_than_an_int_counts_are_put_and_got", 2));
}
