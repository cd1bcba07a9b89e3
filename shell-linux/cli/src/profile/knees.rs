//! The sizes at which a message's path changes, and the setting behind each.

use rondo_core::copy::{Copier, Method};
use rondo_core::runtime::Route;
use rondo_core::seam::MIN_FRAGMENT;
use rondo_core::settings::Settings;
use serde::Serialize;

use crate::info;

/// A change in the path of a standard send of contiguous bytes between two ranks of a node.
#[derive(Debug, Serialize)]
pub(super) struct Knee {
    /// The smallest message that takes the new path.
    pub bytes: u64,
    pub setting: &'static str,
    pub change: &'static str,
}

/// The knees above 1 byte and up to `largest`, in order. Each is found by asking the engine's own
/// choice of route and of copy method.
pub(super) fn find(settings: &Settings, largest: u64) -> Vec<Knee> {
    let protocol = &settings.protocol;
    let limits = info::limits(protocol);
    let (copier, fragment) = (Copier::new(protocol), limits.fragment as u64);
    let route = |bytes| info::route(settings, bytes, 2);
    let first = |holds: &dyn Fn(u64) -> bool| {
        let (mut below, mut at) = (1, largest);
        while below + 1 < at {
            let middle = below.midpoint(at);
            *(if holds(middle) { &mut at } else { &mut below }) = middle;
        }
        (holds(at) && !holds(below)).then_some(at)
    };
    let is_staged = |bytes: &u64| route(*bytes) != Route::SingleCopy;
    let waits = first(&|bytes| matches!(route(bytes), Route::Pipelined | Route::SingleCopy));
    let copies = |method| {
        let uses = |bytes: &u64| copier.method(fragment.min(*bytes) as usize, 0) == method;
        copier.threshold(method).filter(uses).filter(is_staged)
    };
    // A message of one packet is never streamed.
    let streams = first(&|bytes| {
        route(bytes) != Route::Eager
            && copier.method(fragment.min(bytes) as usize, bytes) == Method::Stream
    });
    let far = protocol.far_latency.map(|_| protocol.copy_far_min).filter(|min| *min <= fragment);
    let pieces = protocol.piece_size.map(|size| size.next_multiple_of(MIN_FRAGMENT as u64) + 1);
    let knees = [
        (
            pieces.filter(|bytes| route(*bytes) == Route::Eager),
            "piece_size",
            "a waiting receiver copies right behind the sender",
        ),
        (
            far.filter(is_staged),
            "copy_far_min",
            "the sender writes past the cache if its peer is far",
        ),
        (
            Some(fragment / 2 + 1).filter(is_staged),
            "max_send_size",
            "past half, each message opens a chunk of the bulk space",
        ),
        (
            Some(protocol.inline_limit + 1).filter(is_staged),
            "inline_limit",
            "the payload leaves its header's cache line",
        ),
        (copies(Method::Vectors), "copy_vector_min", "copies use a vector loop"),
        (copies(Method::String), "copy_string_min", "copies use rep movsb"),
        (streams.filter(is_staged), "copy_stream_min", "the receiver writes past the cache"),
        (
            Some(fragment + 1).filter(is_staged),
            "max_send_size",
            "the message is cut into fragments",
        ),
        (
            waits,
            if waits > Some(limits.eager) { "eager_limit" } else { "eager_memory" },
            "the send waits for its receive: a rendezvous",
        ),
        (
            first(&|bytes| !is_staged(&bytes)),
            "single_copy_min",
            "the receiver reads the sender's buffer",
        ),
    ];
    let knee = |(bytes, setting, change): (Option<u64>, _, _)| {
        bytes.filter(|bytes| (2..=largest).contains(bytes)).map(|bytes| Knee {
            bytes,
            setting,
            change,
        })
    };
    let mut knees: Vec<_> = knees.into_iter().filter_map(knee).collect();
    knees.sort_by_key(|knee| knee.bytes);
    knees
}

#[cfg(test)]
mod tests {
    use rondo::settings::Chosen;

    use super::*;

    #[test]
    fn a_setting_that_cannot_take_effect_has_no_knee() {
        let knees = |extra: &str| {
            let mut chosen = Chosen::default();
            let base = "inline_limit=40 copy_vector_min=100 copy_string_min=2K copy_stream_min=512K \
                        max_send_size=16K eager_limit=64K single_copy_min=never far_latency=never \
                        piece_size=off";
            base.split(' ')
                .chain(extra.split_whitespace())
                .for_each(|set| chosen.assign(set).unwrap());
            find(chosen.settings(), 1 << 20).iter().map(|knee| knee.bytes).collect::<Vec<_>>()
        };
        assert_eq!(knees(""), [41, 100, 2048, 8193, 16385, 65537, 524288]);
        assert_eq!(knees("max_send_size=1000"), [41, 100, 481, 961, 65537, 524288]);
        assert_eq!(knees("copy_stream_min=1K"), [41, 100, 2048, 8193, 16385, 16385, 65537]);
        assert_eq!(knees("far_latency=90 copy_far_min=3K")[3], 3072);
        assert_eq!(knees("piece_size=4K")[3], 4097);
        assert_eq!(knees("piece_size=16K"), knees(""));
        assert_eq!(knees("synchronous_sends=on"), [41, 100, 2048, 8193, 16385, 524288]);
        assert_eq!(knees("eager_limit=4K single_copy_min=8K"), [41, 100, 2048, 4097, 8192]);
    }
}
