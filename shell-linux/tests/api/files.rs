use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rondo::test::run;
use rondo::{Block, Collectives, File, World};

fn path(world: &World, name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("api-{name}-{}", world.size()))
}

#[test]
fn blocks_of_any_shape_make_up_the_array() {
    for ranks in [1, 3] {
        run(ranks, |world| {
            let (path, rank, size) = (path(world, "blocks"), world.rank() as usize, ranks as usize);
            let file = File::create(world, &path)?;
            let columns =
                Block::new(&[4, 50, 2 * size], &[0..4, 0..50, 2 * rank..2 * rank + 2]).at(3);
            let index = |own: usize| [(own / 2 * 2 * size + 2 * rank + own % 2) as u16; 3];
            file.write_block(&columns, &Vec::from_iter((0..400).map(index)))?;
            file.sync()?;
            assert_eq!(file.size()?, 3 + 6 * 400 * size as u64);
            file.close()?;

            // Only rank 0 wants anything: the last plane.
            let planes = if rank == 0 { 3..4 } else { 0..0 };
            let mut plane = vec![[0u16; 3]; planes.len() * 100 * size];
            let block = Block::new(&[4, 100 * size], &[planes, 0..100 * size]).at(3);
            File::update(world, &path)?.read_block(&block, &mut plane)?;
            assert!(plane.iter().zip(300 * size as u16..).all(|(got, index)| *got == [index; 3]));
            Ok(())
        });
    }
}

#[test]
fn one_ranks_mistake_is_an_error_on_all_and_names_the_file() {
    run(2, |world| {
        let (path, rank) = (path(world, "mistakes"), world.rank() as usize);
        let missing = File::open(world, path.join("missing")).unwrap_err();
        assert!(missing.to_string().contains("api-mistakes-2/missing"), "{missing}");
        let file = File::create(world, &path)?;
        let row = |last| Block::new(&[2, 4], &[rank..rank + 1, 0..last]);
        let outside = file.write_block(&row(4 + rank), &[0u8; 4]).unwrap_err().to_string();
        assert!(outside.contains(["on rank 1", "[1..2, 0..5] is no part"][rank]), "{outside}");
        let short = file.write_block(&row(4), &[0u8; 4][rank..]).unwrap_err().to_string();
        assert!(short.contains(["on rank 1", "4 elements, and the slice 3"][rank]), "{short}");

        file.write_at(0, &[7u8; 6][..6 * rank])?;
        world.barrier()?;
        let past = file.read_block(&row(4), &mut [0u8; 4]).unwrap_err();
        assert_eq!(past.kind(), ErrorKind::UnexpectedEof);
        assert_eq!(file.write_at(u64::MAX, &[1u8]).unwrap_err().kind(), ErrorKind::InvalidInput);
        let refused = File::open(world, &path)?.write_at(0, &[1u8]).unwrap_err();
        assert_eq!(refused.kind(), ErrorKind::PermissionDenied);
        Ok(())
    });
}
