//! The remote reads and writes of windows.

use rondo_core::net::Datagrams;
use rondo_core::seam::{RemoteCopy, Transport};

use crate::wire::{End, connect};
use crate::{POLLS, SIZES, with_window};

/// Starts a copy to or from rank 1. Every test keeps both ranges until the copy has ended.
fn start(end: &mut Datagrams<End>, copy: RemoteCopy, token: u32) -> bool {
    // SAFETY: see above.
    unsafe { end.network_memory().unwrap().start(1, &copy, token) }
}

#[test]
fn a_put_is_reported_once_all_of_its_pieces_are_in_the_window() {
    let (mut ends, wire) = connect(2, &with_window(10), SIZES, 8);
    let (mut source, mut window) = ([7; 2500], [0; 3000]);
    let key = ends[1].network_memory().unwrap().register(window.as_mut_ptr(), 3000).unwrap();
    for fails in [true, false] {
        wire.borrow_mut().copies_fail = fails;
        assert!(start(
            &mut ends[0],
            RemoteCopy::new(true, (key, 100), source.as_mut_ptr(), 2500),
            9
        ));
        assert_eq!((0..POLLS).find_map(|_| ends[0].fetched()), Some((9, !fails)));
    }
    assert_eq!(window[..], [&[0; 100][..], &source, &[0; 400]].concat());
    let traffic = ends[0].traffic(1);
    assert_eq!((traffic.written_bytes, traffic.direct_bytes, ends[0].fault()), (2500, 0, None));
}

#[test]
fn a_copy_that_cannot_begin_is_refused_and_never_reported() {
    let (mut ends, wire) = connect(2, &with_window(10), SIZES, 9);
    let (mut local, mut window) = ([1; 2000], [2; 2000]);
    let key = ends[1].network_memory().unwrap().register(window.as_mut_ptr(), 2000).unwrap();
    let local_start = local.as_mut_ptr();
    let byte = |at: u32| {
        RemoteCopy::new(at % 2 == 1, (key, at.into()), local_start.wrapping_add(at as usize), 1)
    };
    wire.borrow_mut().stations[1].dead = true;
    assert!(!start(&mut ends[0], byte(0), 0) && !start(&mut ends[0], byte(1), 1));
    wire.borrow_mut().stations[1].dead = false;

    let begun = (0..2000).take_while(|at| start(&mut ends[0], byte(*at), *at)).count();
    let mut ended: Vec<_> = (0..POLLS * 20).filter_map(|_| ends[0].fetched()).collect();
    ended.sort();
    assert_eq!(ended, (0..1024).map(|token| (token, true)).collect::<Vec<_>>());
    assert_eq!((&local[..begun], &window[..begun]), (&[2, 1].repeat(512)[..], &local[..begun]));
    assert_eq!((local[begun], window[begun + 1]), (1, 2));
}
