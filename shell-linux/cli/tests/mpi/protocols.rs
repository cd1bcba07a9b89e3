//! The cases of `c/protocols.c`, on each protocol in turn.

use crate::harness::{job, succeeds};

const DEFAULT: &[(&str, &str)] = &[];
const SINGLE_COPY: &[(&str, &str)] =
    &[("SINGLE_COPY_MIN", "128K"), ("COPY_STRING_MIN", "2K"), ("COPY_STREAM_MIN", "1M")];
/// Every peer counts as far, once it has been measured.
const FAR: &[(&str, &str)] = &[("FAR_LATENCY", "0"), ("COPY_FAR_MIN", "64")];
const NEAR: &[(&str, &str)] = &[("FAR_LATENCY", "never")];
const CRAMPED: &[(&str, &str)] = &[
    ("EAGER_LIMIT", "4K"),
    ("EAGER_MEMORY", "16K"),
    ("MAX_SEND_SIZE", "1K"),
    ("FIFO_SIZE", "256"),
    ("BULK_SIZE", "64K"),
    ("INLINE_LIMIT", "32"),
    ("COPY_STREAM_MIN", "256"),
    ("WATCHED_PEERS", "0"),
    ("SLEEP_AFTER", "0"),
];

macro_rules! cases {
    ($($name:ident on $sizes:expr, with $settings:expr;)+) => {
        $(#[test] fn $name() {
            for (ranks, settings) in $sizes.into_iter().flat_map(|ranks| $settings.map(|settings| (ranks, settings))) {
                let variables = settings.iter().map(|(name, value)| (format!("RONDO_{name}"), value));
                succeeds(job("protocols", stringify!($name), ranks).envs(variables));
            }
        })+
    };
}

cases! {
    sizes_around_every_threshold_arrive on [1, 2], with [NEAR, FAR, SINGLE_COPY, CRAMPED];
    sizes_around_every_threshold_arrive_from_alloc_mem on [2], with [NEAR, FAR];
    data_with_gaps_arrives_packed on [2], with [NEAR, FAR];
    truncation_spares_the_guards_and_frees_the_sender on [1, 2], with [DEFAULT, SINGLE_COPY, CRAMPED];
    mixed_sizes_match_in_send_order on [2], with [DEFAULT];
    the_last_of_many_tags_is_received_first on [2], with [DEFAULT, CRAMPED];
    a_slow_receiver_holds_a_bounded_number_of_messages on [2], with [DEFAULT];
    more_bytes_than_an_int_counts_arrive on [2], with [DEFAULT, SINGLE_COPY];
    null_buffers_carry_empty_messages on [1, 2], with [DEFAULT, CRAMPED];
    a_freed_receive_completes_in_finalize on [2], with [DEFAULT, SINGLE_COPY];
}
