//! Any datagrams at all are either delivered in order and whole, or end in a fault.

use arbitrary::{Result, Unstructured};
use rondo_core::net::Sizes;
use rondo_core::seam::Transport;
use rondo_core::settings::Network;

use super::wire::connect;

pub fn check(input: &mut Unstructured) -> Result<()> {
    let mut settings = Network::default();
    (settings.network_fragment, settings.network_window) = (128, input.int_in_range(2..=64)?);
    let (mut ends, wire) =
        connect(2, &settings, Sizes { inject: 32, message: 999 }, input.arbitrary()?);
    let (end, mut forged, mut next) = (&mut ends[0], Vec::new(), [0u16; 2]);
    while !input.is_empty() {
        // Small numbers, so that most prefixes are nearly right.
        let sender = u32::from(input.arbitrary::<u8>()?) / 120;
        let [sequence, released] = input.arbitrary::<[u8; 2]>()?.map(|byte| u16::from(byte) / 32);
        let sequence = sequence.wrapping_add(next[sender as usize % 2]).wrapping_sub(1);
        let mut datagram =
            [&sender.to_ne_bytes()[..], &sequence.to_ne_bytes(), &released.to_ne_bytes()].concat();
        datagram.resize(*input.choose(&[8, 24, 30, 152, 152, 30, 24, 0, 7, 9, 23, 153])?, 0);
        datagram.iter_mut().skip(8).for_each(|byte| *byte = forged.len() as u8);
        wire.borrow_mut().stations[0].waiting.push_back(datagram.clone());
        forged.push((sender, sequence, datagram));

        end.send(1, [0; 2], input.int_in_range(0..=128)?, |_| {});
        while let Some(arrival) = end.receive() {
            // SAFETY: it has not been released.
            let payload = unsafe { std::slice::from_raw_parts(arrival.payload, arrival.len) };
            let due = (arrival.peer, next[arrival.peer as usize], Some(payload));
            assert!(
                forged.iter().any(|(sender, at, bytes)| (*sender, *at, bytes.get(24..)) == due)
            );
            next[arrival.peer as usize] += 1;
            end.release(&arrival);
        }
    }
    Ok(())
}
