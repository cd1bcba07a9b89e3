//! Start-up, as the runtime sees it.

use std::fs;
use std::sync::atomic::{AtomicU32, Ordering};

use super::Job;
use crate::job::os::cpus::Cpus;
use crate::test::Test;

#[test]
fn ranks_share_memory_that_has_no_name() {
    Test::new(5).run_bare(|| {
        let job = Job::join().unwrap();
        // SAFETY: the memory is zeroed and aligned, and is never unmapped.
        let total = unsafe { job.share(1 << 40, 0).unwrap().0.cast::<AtomicU32>().as_ref() };
        total.fetch_add(1 << job.rank(), Ordering::Relaxed);
        job.allgather(&[]).unwrap();
        assert_eq!((total.load(Ordering::Relaxed), job.nodes()), (0b11111, &[0; 5][..]));
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("/dev/shm"));
        assert!(job.share(1 << 40, 0).is_err());
        job.finish();
    });
}

#[test]
fn allgather_carries_any_length() {
    let bytes = |rank: u32| {
        (0..[0, 1, 256, 5000][rank as usize]).map(|at: u32| (at + rank) as u8).collect()
    };
    Test::new(4).run_bare(|| {
        let job = Job::join().unwrap();
        let expected: Vec<Vec<u8>> = (0..4).map(bytes).collect();
        let all = job.allgather(&expected[job.rank() as usize]).unwrap();
        assert_eq!(Vec::from_iter((0..).map_while(|rank| all.get(rank))), expected);
        job.finish();
    });
}

#[test]
fn ranks_stay_inside_the_cpuset_and_know_when_they_are_crowded() {
    let cpuset: Cpus = Cpus::allowed().unwrap().iter().take(2).collect();
    cpuset.bind().unwrap();
    for (ranks, bind) in [(1, "auto"), (2, "auto"), (4, "auto"), (4, "core"), (2, "none")] {
        Test::new(ranks).set("bind", bind).run_bare(|| {
            let job = Job::join().unwrap();
            let own = Cpus::allowed().unwrap();
            let mut together = own;
            job.allgather_on_node(own).unwrap().iter().for_each(|other| together.add(other));
            assert!(together.count() <= 2 && job.cores() == together.usable().unwrap());
            assert_eq!(job.crowded(), ranks > job.cores());
            if bind == "core" || bind == "auto" && ranks == 2 && !job.crowded() {
                assert_eq!(own.count(), 1);
            }
            job.finish();
        });
    }
}
