//! From the name under which a CPU is sold to the name of its model, by the vendors' numbering.

use super::Error;
use super::names::{Words, is_among};

/// What a rule gives when the name does not say enough, or says something that no rule knows.
const AMBIGUOUS: Result<&str, Error> = Err(Error::AmbiguousCpu);
const UNKNOWN: Result<&str, Error> = Err(Error::UnknownCpu);

const XEON_GENERATIONS: [&str; 5] =
    ["skylake-x", "cascadelake-x", "icelake-x", "sapphirerapids", "emeraldrapids"];
const ZEN_GENERATIONS: [&str; 5] = ["zen1", "zen2", "zen3", "zen4", "zen5"];

/// A model number such as `8700K`.
#[derive(Clone, Copy)]
struct ProductNumber<'a> {
    value: u32,
    suffix: &'a str,
}

impl<'a> ProductNumber<'a> {
    fn of(word: &'a str) -> Option<Self> {
        let suffix = word.trim_start_matches(|letter: char| letter.is_ascii_digit());
        Some(Self { value: word.strip_suffix(suffix)?.parse().ok()?, suffix })
    }

    fn ends_in(self, suffixes: &str) -> bool {
        is_among(self.suffix, suffixes)
    }
}

/// The name of the model of the product that `words` name.
pub(super) fn design(words: Words) -> Result<&'static str, Error> {
    let mut numbers = words.iter().filter_map(ProductNumber::of);
    // Smaller numbers are tiers, as in `Ryzen 9`, or counts of cores.
    let number = numbers.clone().find(|number| number.value >= 100);
    let generation = numbers.find(|number| number.ends_in("st nd rd th")).map(|nth| nth.value);
    match number {
        _ if words.has("phi") => UNKNOWN,
        _ if words.has("e3 e5 e7") => xeon_e(words, number),
        Some(number) if words.has("xeon") => xeon(words, number),
        None if words.has("xeon") => generation.map_or(AMBIGUOUS, |at| nth(XEON_GENERATIONS, at)),
        _ if words.has("epyc") => epyc(words, generation),
        Some(number) if words.has("ryzen threadripper") => ryzen(words, number),
        Some(number) if words.has("ultra") => core_ultra(number),
        Some(number) if words.has("i3 i5 i7 i9") => core(number),
        _ if words.has("n95 n97 n100 n150 n200 n300 n305 n355") => Ok("alderlake-e"),
        None if words.has("core i3 i5 i7 i9") => generation.map_or(AMBIGUOUS, core_generation),
        None if words.has("ryzen threadripper") => AMBIGUOUS,
        _ => UNKNOWN,
    }
}

fn nth(generations: [&'static str; 5], generation: u32) -> Result<&'static str, Error> {
    generations.get((generation as usize).wrapping_sub(1)).copied().ok_or(Error::UnknownCpu)
}

/// Xeon E3, E5 and E7, whose version is a word of its own or the end of the number: `2680v4`.
fn xeon_e(words: Words, number: Option<ProductNumber>) -> Result<&'static str, Error> {
    let version = words.iter().find_map(|word| word.rsplit_once(['v', 'V'])?.1.parse().ok());
    let Some(version) = version.or(number.map(|_| 1)) else { return AMBIGUOUS };
    match (version, words.has("e3")) {
        // The first E7 is a Westmere.
        (1, _) if words.has("e7") => UNKNOWN,
        (1..=4, true) => core_generation(version + 1),
        (5 | 6, true) => Ok("skylake"),
        (1, false) => Ok("sandybridge-ep"),
        (2, false) => Ok("ivybridge-ep"),
        (3, false) => Ok("haswell-ep"),
        (4, false) => Ok("broadwell-ep"),
        _ => UNKNOWN,
    }
}

fn xeon(words: Words, number: ProductNumber) -> Result<&'static str, Error> {
    let (series, generation) = (number.value / 100, number.value / 100 % 10);
    let is_scalable = words.has("platinum gold silver bronze max");
    match series {
        15 | 16 if words.has("d") => Ok("broadwell-de"),
        17 | 18 | 27 | 28 if words.has("d") => Ok("icelake-x"),
        21 | 22 if words.has("e") => Ok("skylake"),
        23 if words.has("e") => Ok("rocketlake"),
        24 if words.has("e") => Ok("alderlake-p"),
        21 | 22 | 31..=33 if words.has("w d") => nth(XEON_GENERATIONS, generation),
        24 | 25 | 34 | 35 if words.has("w3 w5 w7 w9") => Ok("sapphirerapids"),
        63 if !is_scalable && number.ends_in("p") => Ok("alderlake-p"),
        65..=69 if !is_scalable && number.ends_in("p") => Ok("graniterapids"),
        67 if number.ends_in("e") => Ok("sierraforest"),
        69 if number.ends_in("e+") => Ok("clearwaterforest"),
        // Cooper Lake is sold as of the third generation, and has the core of the second.
        53 | 63 | 83 if number.ends_in("h hl") => Ok("cascadelake-x"),
        31..=59 if is_scalable => nth(XEON_GENERATIONS, generation),
        61..=69 | 81..=99 => nth(XEON_GENERATIONS, generation),
        _ => UNKNOWN,
    }
}

fn core_generation(generation: u32) -> Result<&'static str, Error> {
    match generation {
        2 => Ok("sandybridge"),
        3 => Ok("ivybridge"),
        4 => Ok("haswell"),
        5 => Ok("broadwell"),
        6..=9 => Ok("skylake"),
        10 | 11 => AMBIGUOUS,
        12..=14 => Ok("alderlake-p"),
        _ => UNKNOWN,
    }
}

/// Core i3 to i9. The number begins with the generation.
fn core(number: ProductNumber) -> Result<&'static str, Error> {
    let (is_extreme, is_unlocked) = (number.ends_in("x xe"), number.ends_in("k x"));
    match number.value / 100 {
        // The largest desktop CPUs are server CPUs, and the early ones those of the year before.
        38 | 39 if is_unlocked => Ok("sandybridge-ep"),
        48 | 49 if is_unlocked => Ok("ivybridge-ep"),
        58 | 59 if is_unlocked => Ok("haswell-ep"),
        68 | 69 if is_unlocked => Ok("broadwell-ep"),
        78 | 79 | 98 | 99 if is_extreme => Ok("skylake-x"),
        109 if is_extreme => Ok("cascadelake-x"),
        // Laptops have a digit less from the tenth generation on.
        10 => Ok("icelake"),
        11 => Ok("tigerlake"),
        12 | 13 => Ok("alderlake-p"),
        100..=109 => Ok("skylake"),
        110..=119 if number.ends_in("h hk he b kb") => Ok("tigerlake"),
        110..=119 => Ok("rocketlake"),
        series => core_generation(series / 10),
    }
}

fn core_ultra(number: ProductNumber) -> Result<&'static str, Error> {
    match number.value / 100 {
        1 => Ok("meteorlake-p"),
        2 if number.ends_in("u") => Ok("meteorlake-p"),
        2 if number.ends_in("v") => Ok("lunarlake-p"),
        2 => Ok("arrowlake-p"),
        3 => Ok("pantherlake-p"),
        _ => UNKNOWN,
    }
}

/// The fourth place of the number is the generation. The two before it may be letters: `7R13`.
fn epyc(words: Words, generation: Option<u32>) -> Result<&'static str, Error> {
    let fourth_place = words.iter().find_map(|word| match word.as_bytes() {
        [b'3'..=b'9', _, _, digit, ..] => char::from(*digit).to_digit(10),
        _ => None,
    });
    fourth_place.or(generation).map_or(AMBIGUOUS, |at| nth(ZEN_GENERATIONS, at))
}

fn ryzen(words: Words, number: ProductNumber) -> Result<&'static str, Error> {
    let is_laptop = number.ends_in("u h hs hx hx3d c");
    match number.value {
        300..=399 if words.has("ai") => Ok("zen5"),
        // Each of these series has CPUs of two designs or more.
        3000 | 5000 | 7000 if !words.has("threadripper") => AMBIGUOUS,
        1000..=2999 => Ok("zen1"),
        3000..=3999 if is_laptop || number.ends_in("g ge") => Ok("zen1"),
        3000..=4999 => Ok("zen2"),
        5300 | 5500 | 5700 if number.ends_in("u") => Ok("zen2"),
        5000..=6999 => Ok("zen3"),
        7000..=9999 if is_laptop => nth(ZEN_GENERATIONS, number.value / 10 % 10),
        7000..=8999 => Ok("zen4"),
        9000..=9999 => Ok("zen5"),
        _ => UNKNOWN,
    }
}
