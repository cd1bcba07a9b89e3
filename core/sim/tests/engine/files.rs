//! Random views and calls on a file, against an array of bytes.
//!
//! In each step all ranks set a view and make one call, at the same time. Afterwards the file must
//! have the bytes of every call that succeeded, and no other change but those of a call that failed.

use arbitrary::{Arbitrary, Result, Unstructured};
use rondo_core::Error;
use rondo_core::datatype::{Datatype, Primitive};
use rondo_core::io::{Cause, Direction, File, Hints, Mode, NodeWords, Place, View, Whence};
use rondo_sim::job::{Runtime, Simulation};

use crate::disk::{BROKEN, Descriptor, Disk, FULL, Locks, Trouble};
use crate::setup::{self, BLANK, Guarded, Shape};
use crate::typemap;

/// A view, and the same written out byte by byte.
#[derive(Clone)]
struct Tiling {
    view: View,
    offsets: Vec<i64>,
    extent: i64,
}

impl Tiling {
    fn new(displacement: i64, filetype: Datatype, bytes: Vec<i64>) -> Self {
        let (offsets, extent) =
            (bytes.iter().map(|it| it + displacement).collect(), filetype.extent());
        Self { view: View::new(displacement, 1, filetype).unwrap(), offsets, extent }
    }

    fn offset(&self, position: usize) -> usize {
        let (copy, byte) = (position / self.offsets.len(), position % self.offsets.len());
        (self.offsets[byte] + copy as i64 * self.extent) as usize
    }
}

/// Any datatype that can be a filetype. It may go backwards and overlap itself.
fn any_tiling(input: &mut Unstructured, runtime: &Runtime) -> Result<Tiling> {
    let (filetype, map) = typemap::generate(input, runtime.heap(), 3)?;
    let filetype = filetype.resized(runtime.heap(), 0, map.extent().abs()).unwrap();
    let displacement = input.int_in_range(0..=50)? - map.true_bounds().0.min(0);
    Ok(Tiling::new(displacement, filetype, map.bytes()))
}

/// Views that interleave and never overlap. Some blocks are empty, and some bytes are nobody's.
fn interleaved(input: &mut Unstructured, ranks: &[Runtime]) -> Result<Vec<Tiling>> {
    let (longest, mut blocks, mut period) = (*input.choose(&[3, 12, 70])?, Vec::new(), 0);
    let owners = ranks.len() + usize::from(input.arbitrary::<bool>()?);
    for _ in 0..input.int_in_range(1..=12)? {
        let len = input.int_in_range(0..=longest)?;
        blocks.push((input.choose_index(owners)?, period, len));
        period += len as i64;
    }
    let displacement = input.int_in_range(0..=100)?;
    let tiling = |(rank, runtime): (usize, &Runtime)| {
        let own = blocks.iter().filter(|it| it.0 == rank).map(|&(_, at, len)| (at, len));
        let (mut own, heap): (Vec<_>, _) = (own.collect(), runtime.heap());
        if input.ratio(1, 12)? {
            own.reverse();
        }
        let filetype = Datatype::of(Primitive::Byte).hindexed(heap, own.iter().copied()).unwrap();
        let bytes = own.iter().flat_map(|&(at, len)| at..at + len as i64).collect();
        Ok(Tiling::new(displacement, filetype.resized(heap, 0, period).unwrap(), bytes))
    };
    ranks.iter().enumerate().map(tiling).collect()
}

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq)]
enum Pointer {
    Offset,
    Individual,
    Ordered,
    Shared,
}

/// One rank's call.
#[derive(Clone)]
struct Call {
    tiling: Tiling,
    position: usize,
    shape: Shape,
    /// What it writes, or as much as it asks to read.
    data: Vec<u8>,
}

impl Call {
    fn offsets(&self) -> impl Iterator<Item = usize> {
        (self.position..self.position + self.data.len()).map(|it| self.tiling.offset(it))
    }
}

struct Step {
    direction: Direction,
    pointer: Pointer,
    is_collective: bool,
    /// All ranks then write to the same bytes, in atomic mode.
    is_atomic: bool,
    calls: Vec<Call>,
}

fn step(input: &mut Unstructured, ranks: &[Runtime], may_read: bool) -> Result<Step> {
    let reads = may_read && input.ratio(2, 5)?;
    let direction = if reads { Direction::Read } else { Direction::Write };
    let (pointer, is_atomic) = match input.int_in_range(0..=9)? {
        0 => (Pointer::Offset, !reads),
        1..=3 => (input.arbitrary()?, false),
        _ => (*input.choose(&[Pointer::Offset, Pointer::Individual])?, false),
    };
    let is_common = is_atomic || matches!(pointer, Pointer::Ordered | Pointer::Shared);
    let is_any = !is_common && input.ratio(1, 4)?;
    let mut tilings = interleaved(input, ranks)?;
    if is_common {
        tilings = vec![tilings[0].clone(); ranks.len()];
    }
    let mut calls: Vec<Call> = Vec::new();
    for (rank, tiling) in tilings.into_iter().enumerate() {
        let tiling = if is_any { any_tiling(input, &ranks[rank])? } else { tiling };
        let (shape, len) = setup::extent(input)?;
        let is_idle = tiling.offsets.is_empty() || is_any && !reads && rank != 0;
        let most =
            if is_idle { 0 } else { 20_000 * tiling.offsets.len() / (tiling.extent as usize + 1) };
        let (len, position) =
            (len.min(most) / shape.size * shape.size, input.int_in_range(0..=30)?);
        let mut call =
            Call { tiling, position, shape, data: setup::noise(input.arbitrary()?, len) };
        if let (Some(last), true) = (calls.last(), is_common) {
            call.position = last.position + if is_atomic { 0 } else { last.data.len() };
            if pointer != Pointer::Ordered {
                (call.shape, call.data) = (last.shape, setup::noise(rank as u64, last.data.len()));
            }
        } else if !is_common && !is_any && len != 0 && input.ratio(1, 6)? {
            // A view with no holes, on one of the pieces that this rank has in the pattern.
            let first = call.tiling.offset(position);
            let run = call.offsets().zip(first..).take_while(|(it, next)| it == next).count();
            let tiling = Tiling::new(first as i64, Datatype::of(Primitive::Byte), vec![0]);
            call =
                Call { tiling, position: 0, shape: Shape::BYTES, data: call.data[..run].to_vec() };
        }
        calls.push(call);
    }
    let is_collective =
        pointer == Pointer::Ordered || pointer != Pointer::Shared && input.ratio(2, 3)?;
    Ok(Step { direction, pointer, is_collective, is_atomic, calls })
}

fn hints(input: &mut Unstructured, runtime: &Runtime) -> Result<Hints> {
    let mut hints = Hints::new(&runtime.settings().files, runtime.world());
    for key in ["romio_cb_read", "romio_cb_write", "romio_ds_read", "romio_ds_write"] {
        hints.set(key, input.choose(&["enable", "automatic", "enable", "disable"])?);
    }
    for key in ["cb_buffer_size", "ind_rd_buffer_size", "ind_wr_buffer_size", "striping_unit"] {
        hints.set(key, input.choose(&["", "7", "64", "300", "2K"])?);
    }
    hints.set("cb_nodes", input.choose(&["", "1", "2", "9"])?);
    Ok(hints)
}

type Outcome = std::result::Result<Vec<u8>, Error>;

/// Makes a rank's call, and gives the bytes that it has moved.
fn make(runtime: &Runtime, file: &File<Descriptor>, step: &Step) -> Outcome {
    let Step { direction, pointer, ref calls, .. } = *step;
    let Call { position, shape, ref data, .. } = calls[runtime.world().rank() as usize];
    let place = match pointer {
        Pointer::Offset => Place::At(position as i64),
        Pointer::Individual => {
            file.seek(position as i64, Whence::Set).and(Ok(Place::Individual))?
        }
        Pointer::Ordered => Place::Ordered,
        Pointer::Shared => Place::Shared,
    };
    let mut memory = match direction {
        Direction::Read => Guarded::blank(shape, data.len()),
        Direction::Write => Guarded::holding(shape, data),
    };
    let buffer = Ok(memory.whole(runtime));
    // SAFETY: the memory outlives the call.
    let moved = unsafe { file.access(runtime, (direction, place), buffer, step.is_collective) };
    if pointer == Pointer::Shared {
        // A rank 0 with no helper answers for the pointer only while it is in a call.
        file.agree(runtime, Ok(()))?;
    }
    let (mut bytes, moved) = (memory.read(), moved? as usize);
    assert!(bytes.split_off(moved).iter().all(|byte| *byte == BLANK));
    if pointer == Pointer::Individual {
        assert_eq!(file.position(), Ok((position + moved) as i64));
    }
    Ok(bytes)
}

/// Whether the outcomes and the file are right, if the calls took effect in this order.
fn is_right(calls: &[(Call, &Outcome)], direction: Direction, before: &[u8], after: &[u8]) -> bool {
    if direction == Direction::Read {
        let expected =
            |call: &Call| Vec::from_iter(call.offsets().map_while(|at| before.get(at).copied()));
        let is_read =
            |(call, outcome): &(Call, &Outcome)| outcome.iter().all(|it| *it == expected(call));
        return before == after && calls.iter().all(is_read);
    }
    let mut model = Vec::from_iter(before.iter().map(|byte| vec![*byte]));
    let mut least_size = before.len();
    for (call, outcome) in calls {
        for (at, byte) in call.offsets().zip(&call.data) {
            model.resize(model.len().max(at + 1), vec![0]);
            if outcome.is_ok() {
                model[at].clear();
                least_size = least_size.max(at + 1);
            }
            model[at].push(*byte);
        }
    }
    calls.iter().all(|(call, outcome)| outcome.iter().all(|it| *it == call.data))
        && (least_size..=model.len()).contains(&after.len())
        && after.iter().zip(&model).all(|(byte, allowed)| allowed.contains(byte))
}

fn orders(ranks: usize) -> Vec<Vec<usize>> {
    let Some(last) = ranks.checked_sub(1) else { return vec![vec![]] };
    let insert =
        |it: Vec<usize>| (0..ranks).map(move |at| [&it[..at], &[last], &it[at..]].concat());
    orders(last).into_iter().flat_map(insert).collect()
}

fn check_step(step: &Step, outcomes: &[Outcome], before: &[u8], after: &[u8]) {
    let ranks = outcomes.len();
    let is_a_race = step.is_atomic || step.pointer == Pointer::Shared;
    let orders = if is_a_race { orders(ranks) } else { vec![Vec::from_iter(0..ranks)] };
    let fits = |order: &Vec<usize>| {
        let placed = order.iter().zip(&step.calls).map(|(&rank, turn)| {
            (Call { position: turn.position, ..step.calls[rank].clone() }, &outcomes[rank])
        });
        is_right(&placed.collect::<Vec<_>>(), step.direction, before, after)
    };
    assert!(orders.iter().any(fits), "{:?} at {:?}", step.direction, step.pointer);
}

/// Runs a call on all ranks while the disk has `trouble`. Errors come from that, and from nothing else.
fn run<T>(
    (job, disk, trouble): (&Simulation, &Disk, Trouble),
    call: impl Fn(&Runtime) -> std::result::Result<T, Error>,
) -> Vec<std::result::Result<T, Error>> {
    disk.trouble.set(trouble);
    let results = job.run(call).unwrap();
    let errors: Vec<_> = results.iter().filter_map(|result| result.as_ref().err()).collect();
    assert_eq!(errors.is_empty(), !disk.has_failed.take(), "{errors:?}");
    let is_the_disks =
        |error: &&Error| matches!(error, Error::File(it) if [BROKEN, FULL].contains(&it.code));
    assert!(errors.iter().all(is_the_disks) && !disk.is_locked(), "{errors:?}");
    results
}

fn all_agree<T>(results: &[std::result::Result<T, Error>]) -> bool {
    assert!(results.iter().all(|result| result.is_ok() == results[0].is_ok()));
    results[0].is_ok()
}

fn trouble(input: &mut Unstructured) -> Result<Trouble> {
    Ok(match input.int_in_range(0..=7)? {
        6 => Trouble { fails_once_in: Some(*input.choose(&[3, 30])?), capacity: None },
        7 => Trouble { fails_once_in: None, capacity: Some(input.int_in_range(0..=2000)?) },
        _ => Trouble::default(),
    })
}

/// Runs the job that `input` spells.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let ranks = input.int_in_range(1..=4)?;
    let mut setup = setup::tiny(input, ranks)?;
    setup.settings.collectives.virtual_nodes = *input.choose(&[None, Some(2)])?;
    setup.settings.files.file_call_size = Some(*input.choose(&[4, 1, 32])?);
    setup.settings.memory.object_memory = 4 << 20;
    let job = setup::start(&setup, input.arbitrary()?);
    let locks = if input.ratio(1, 3)? { input.arbitrary()? } else { Locks::Everyone };
    let contents = setup::noise(0, input.int_in_range(0..=3000)?);
    let disk = &Disk::new(contents, locks, input.arbitrary()?);
    let (is_readable, first_hints) = (!input.ratio(1, 10)?, hints(input, &job.ranks()[0])?);
    let mode = if is_readable { Mode::RDWR } else { Mode::WRONLY };
    thread_local!(static WORDS: NodeWords = Box::leak(Box::new([0.into()])));
    let words = if input.arbitrary()? { WORDS.with(|words| *words) } else { &[] };

    let opened = run((&job, disk, trouble(input)?), |runtime| {
        let runtime = &job.ranks()[runtime.world().rank() as usize];
        let open = |_| {
            let descriptor = Descriptor { disk, runtime, is_readable };
            descriptor.call().and(Ok(descriptor))
        };
        File::open((runtime, runtime.world()), (Ok(mode), &first_hints), words, open)
    });
    if !all_agree(&opened) {
        return Ok(());
    }
    let file = |runtime: &Runtime| opened[runtime.world().rank() as usize].as_ref().unwrap();
    let calm = (&job, disk, Trouble::default());
    for _ in 0..input.int_in_range(1..=5)? {
        let (step, hints) =
            (step(input, job.ranks(), is_readable)?, hints(input, &job.ranks()[0])?);
        let atomic = job.run(|runtime| file(runtime).set_atomic(runtime, step.is_atomic)).unwrap();
        if !all_agree(&atomic) {
            assert!(matches!(atomic[0], Err(Error::File(it)) if it.cause == Cause::NoLocks));
            assert!(locks != Locks::Everyone || !is_readable);
            continue;
        }
        run(calm, |runtime| {
            let (file, call) = (file(runtime), &step.calls[runtime.world().rank() as usize]);
            file.set_hints(runtime, &hints)?;
            file.set_view(runtime, Ok(call.tiling.view.clone()), 0)?;
            file.seek_shared(runtime, step.calls[0].position as i64, Ok(Whence::Set))
        });
        let before = disk.bytes.borrow().clone();
        let outcomes = run((&job, disk, trouble(input)?), |it| make(it, file(it), &step));
        check_step(&step, &outcomes, &before, &disk.bytes.borrow());

        let (size, before) = (input.int_in_range(0..=4000)?, disk.bytes.borrow().len());
        let (choice, trouble) = (input.int_in_range(0..=7)?, trouble(input)?);
        let results = run((&job, disk, trouble), |runtime| match choice {
            5 => file(runtime).set_size(runtime, size as i64).and(Ok(size)),
            6 => file(runtime).preallocate(runtime, size as i64).and(Ok(size.max(before))),
            _ => file(runtime).sync(runtime, Ok(())).and(Ok(before)),
        });
        all_agree(&results);
        assert_eq!(disk.bytes.borrow().len(), results[0].unwrap_or(before));
    }
    all_agree(&run((&job, disk, trouble(input)?), |runtime| file(runtime).close(runtime, Ok(()))));
    Ok(())
}
