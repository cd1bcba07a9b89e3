//! The cases of windows, with origins on the target's node and on another.

use super::{CRAMPED, DEFAULT, EVEN, PAIR, Placement, hydra};
use crate::harness::succeeds;

const THREE: Placement = (&[2, 1], 3);
/// Every contiguous put and get is a remote write or read.
const REMOTE: &[(&str, &str)] = &[("RONDO_WINDOW_NETWORK_MIN", "0")];

across! {
    window_data: every_operation_takes_derived_types_at_both_ends on [THREE, PAIR, PAIR], with [DEFAULT, CRAMPED, REMOTE];
    window_data: each_kind_of_element_is_combined on [THREE], with [DEFAULT];
    window_data: mixed_atomics_on_one_element_lose_nothing on [THREE], with [DEFAULT];
    window_data: compare_and_swap_gives_each_value_to_one_rank on [THREE], with [DEFAULT];
    window_data: nobody_and_nothing_are_targets_too on [PAIR], with [REMOTE];
    window_epochs: fences_keep_rounds_apart on [EVEN, THREE], with [DEFAULT, REMOTE];
    window_epochs: a_put_waits_for_its_targets_post on [EVEN, THREE], with [DEFAULT, REMOTE];
    window_epochs: an_exclusive_lock_excludes_all_others on [EVEN, THREE], with [DEFAULT, REMOTE];
    window_epochs: a_flush_completes_within_an_epoch on [THREE; 2], with [DEFAULT, REMOTE];
    window_epochs: a_target_that_only_polls_its_memory_holds_nobody_up on [PAIR, THREE], with [DEFAULT, CRAMPED];
    window_epochs: threads_share_a_window on [THREE], with [DEFAULT];
    window_objects: any_flavor_says_which_parts_are_mapped on [THREE], with [DEFAULT];
    window_objects: memory_comes_and_goes_in_a_dynamic_window on [PAIR; 2], with [DEFAULT, REMOTE];
    window_errors: an_access_past_the_end_writes_nothing on [THREE; 2], with [DEFAULT, REMOTE];
    window_errors: calls_outside_their_epoch_are_refused on [PAIR], with [DEFAULT];
    window_errors: a_window_that_one_rank_cannot_make_fails_on_all on [THREE], with [DEFAULT];
}
