//! Finds the algorithms that come close to the best at one point.

use rondo_core::schedule::{Algorithm, Collective};

use super::timing::{Candidate, Level, Timer};
use super::{Outcome, Point};

/// An algorithm is timed to its end if it takes at most so many times as long as the best so far.
const CLOSE: f64 = 1.25;
/// The k-nomial factors that are tried. That of 2 is the binomial tree.
const FACTORS: [u32; 3] = [4, 8, 16];

pub(super) fn hold(timer: &mut Timer, collective: Collective, point: Point) -> Outcome {
    let choice = timer.choice(collective, point);
    let chosen = timer.time(collective, point, choice, f64::INFINITY).expect("there is no limit");
    let (mut best, mut rivals) = (chosen.nanoseconds, Vec::new());
    // The two-level forms come first: they are mostly known already, and rule out much.
    let wholes = levels(collective.options().algorithms).map(Candidate::One);
    for candidate in
        two_level_forms(timer, collective, point, CLOSE * best).into_iter().chain(wholes)
    {
        if timer.can_serve(collective, point, candidate)
            && let Some(timed) = timer.time(collective, point, candidate, CLOSE * best)
        {
            best = best.min(timed.nanoseconds);
            rivals.push(timed);
        }
    }
    rivals.retain(|it| it.nanoseconds <= CLOSE * best || it.name == chosen.name);
    if rivals.iter().all(|it| it.name != chosen.name) {
        rivals.push(chosen.clone());
    }
    rivals.sort_by(|a, b| a.nanoseconds.total_cmp(&b.nanoseconds));
    Outcome { point, chosen, rivals }
}

/// Every pair of levels that may be within the limit, the most promising first.
fn two_level_forms(
    timer: &mut Timer,
    collective: Collective,
    point: Point,
    limit: f64,
) -> Vec<Candidate> {
    let options = collective.level_options().filter(|_| point.nodes > 1 && point.ranks > 1);
    let Some([inter, intra]) = options.map(|both| both.map(|it| it.algorithms)) else {
        return Vec::new();
    };
    let pairs = levels(inter).flat_map(|inter| levels(intra).map(move |intra| [inter, intra]));
    let promise =
        |pair| Some((timer.sum_of_parts(collective, point, pair, limit)?.nanoseconds, pair));
    let mut forms: Vec<_> = pairs.filter_map(promise).collect();
    forms.sort_by(|a, b| a.0.total_cmp(&b.0));
    forms.into_iter().map(|(_, pair)| Candidate::Two(pair)).collect()
}

fn levels(algorithms: &'static [Algorithm]) -> impl Iterator<Item = Level> {
    algorithms.iter().filter(|&&it| it != Algorithm::TwoLevel).flat_map(|&algorithm| {
        let factors = if algorithm == Algorithm::Knomial { &FACTORS[..] } else { &[0] };
        factors.iter().map(move |&factor| Level { algorithm, factor })
    })
}
