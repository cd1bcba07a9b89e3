//! Random calls with random settings, through the verifier and the cost model.

use arbitrary::{Result, Unstructured};
use rondo_core::schedule::Collective::{self, *};
use rondo_core::schedule::{Call, Order, Place, Plan, Span, Step};
use rondo_core::settings::{Collectives, Preset, Settings};
use rondo_sim::case::{Case, InPlace};
use rondo_sim::cost::{Model, Tally};
use rondo_sim::verify::verify;

use crate::edited::Edited;

fn case(input: &mut Unstructured) -> Result<Case> {
    let collective = *input.choose(Collective::ALL)?;
    let size = match input.int_in_range(0..=40)? {
        40 => input.int_in_range(1..=70)?,
        few => 1 + few % 13,
    };
    let element = *input.choose(&[1, 8, 12, 100_003])?;
    let count = input.int_in_range(0..=200)? << *input.choose(&[0, 0, 0, 5, 9])?;
    let mut case = Case::new(collective, size, count * element);
    (case.element, case.root) = (element, input.int_in_range(0..=size - 1)?);
    (case.commutative, case.crowded, case.uneven) = input.arbitrary()?;
    if collective.spans_groups() && input.ratio(1, 8)? {
        case.remote_size = input.int_in_range(1..=20)?;
    } else {
        case.in_place = *input.choose(&[InPlace::Nowhere, InPlace::Everywhere])?;
    }
    if input.arbitrary()? {
        let last = input.int_in_range(0..=size)?;
        case.nodes = (0..size).map(|_| input.int_in_range(0..=last)).collect::<Result<_>>()?;
        if input.arbitrary()? {
            case.nodes.sort_unstable();
        }
    }
    if collective == Neighbor {
        for _ in 0..input.int_in_range(0..=80)? {
            case.edges.push((input.int_in_range(0..=size - 1)?, input.int_in_range(0..=size - 1)?));
        }
    }
    Ok(case)
}

/// Forces any algorithm at each level, or none. Segments are few, and need not be whole elements.
fn settings(input: &mut Unstructured, case: &Case) -> Result<Collectives> {
    let mut all = Settings::default();
    let levels = case.collective.level_options().into_iter().flatten();
    for options in levels.chain([case.collective.options()]) {
        let name = input.choose(options.algorithms)?.name();
        if let (Some(setting), false) = (options.setting, input.ratio(1, 5)?) {
            assert!(Settings::find(setting).is_some_and(|row| row.set(&mut all, name)));
        }
    }
    let mut settings = all.collectives;
    settings.collective_preset = *input.choose(&[Preset::Rondo, Preset::Mvapich2])?;
    settings.flat_ranks = input.int_in_range(0..=8)?;
    settings.two_level_system_size = input.int_in_range(0..=8)?;
    let mut factor = || input.int_in_range(2..=32);
    (settings.knomial_inter_factor, settings.knomial_intra_factor) =
        (Some(factor()?), Some(factor()?));
    settings.zero_copy_factor = factor()?;
    let mut segment = || input.int_in_range(1..=6).map(|parts| 1 + case.bytes / parts);
    (settings.segment_size, settings.shmem_segment) = (segment()?, segment()?);
    settings.reduce_segment = Some(segment()?);
    Ok(settings)
}

/// Any step at all, however senseless.
fn step(input: &mut Unstructured, case: &Case) -> Result<Step> {
    let mut span = || -> Result<Span> {
        let block = *input.choose(&[0, 1, case.size, u32::MAX])?;
        let blocks = [Place::InputBlock(block), Place::OutputBlock(block)];
        let place =
            *input.choose(&[Place::Input, Place::Output, Place::Scratch, blocks[0], blocks[1]])?;
        let numbers = [0, case.bytes, case.element, 1, u64::MAX];
        Ok(Span::new(place, *input.choose(&numbers)?, *input.choose(&numbers)?))
    };
    let (from, with, into) = (span()?, span()?, span()?);
    let peer = *input.choose(&[0, 1, case.size - 1, case.size, u32::MAX])?;
    Ok(*input.choose(&[
        Step::Send { to: peer, from, direct: false },
        Step::Recv { from: peer, into },
        Step::RecvReduce { from: peer, with, into, order: Order::ReceivedLeft },
        Step::Reduce { left: from, right: with, into },
        Step::Copy { from, into },
    ])?)
}

/// The schedules that `input` spells must verify, and the model must see all their messages. The
/// verifier must notice the loss of any receive, and survive any step.
pub fn check(input: &mut Unstructured) -> Result<()> {
    let case = case(input)?;
    let settings = settings(input, &case)?;
    let plan = |call: &Call| Plan::select(call, &settings);
    verify(&case, plan).unwrap_or_else(|failure| panic!("{failure}\n{settings:?}"));

    let calls = case.calls().unwrap();
    let ranks: Vec<Call> = calls.ranks().filter_map(|rank| calls.call(rank)).collect();
    let received = ranks.iter().map(|call| u128::from(Tally::of(call, plan(call)).received));
    let prediction = Model::default().predict(&case, plan).unwrap();
    assert_eq!(prediction.intra.bytes + prediction.inter.bytes, received.sum(), "{case}");

    let victim = input.choose(&ranks)?;
    let steps: Vec<Step> = Edited::of(victim, &settings).rounds.concat();
    if steps.is_empty() {
        return Ok(());
    }
    let index = input.choose_index(steps.len())?;
    let with_step = |new: Step| {
        verify(&case, |call| {
            let mut schedule = Edited::of(call, &settings);
            if (call.rank, call.size) == (victim.rank, victim.size) {
                schedule.steps().skip(index).take(1).for_each(|step| *step = new);
            }
            schedule
        })
    };
    _ = with_step(step(input, &case)?);
    // Between groups of one size, the victim's twin would be damaged too.
    if matches!(steps[index], Step::Recv { .. } | Step::RecvReduce { .. })
        && case.size != case.remote_size
    {
        let nothing = Span::new(Place::Scratch, 0, 0);
        let lost = with_step(Step::Copy { from: nothing, into: nothing });
        assert!(lost.is_err(), "nobody missed `{}` in {case}", steps[index]);
    }
    Ok(())
}
