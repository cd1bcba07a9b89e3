//! The names by which people and tools call a microarchitecture.

use super::cpu::model_of;
use super::{CoreKind, Error, Model, Signature, Vendor, letters, products, same_letters};

/// Other names of the models: Intel's abbreviations, the code names of CPUs with the same core, and
/// the names that perf and compilers use.
const OTHER_NAMES: &[(&str, &str)] = &[
    ("sandybridge", "snb"),
    ("sandybridge-ep", "jaketown jkt"),
    ("ivybridge", "ivb"),
    ("ivybridge-ep", "ivytown ivt"),
    ("haswell", "hsw"),
    ("haswell-ep", "haswellx hsx"),
    ("broadwell", "bdw"),
    ("broadwell-ep", "broadwellx bdx"),
    ("skylake", "skl kabylake kbl coffeelake cfl whiskeylake amberlake cometlake cml"),
    ("skylake-x", "skx skylakesp"),
    ("cascadelake-x", "cascadelake clx cooperlake cpx"),
    ("icelake", "icl"),
    ("icelake-x", "icx icelakesp"),
    ("tigerlake", "tgl"),
    ("rocketlake", "rkl"),
    ("sapphirerapids", "spr"),
    ("emeraldrapids", "emr"),
    ("graniterapids", "gnr"),
    ("alderlake-p", "alderlake adl raptorlake rpl bartlettlake"),
    ("alderlake-e", "alderlaken twinlake gracemont"),
    ("meteorlake-p", "meteorlake mtl arrowlakeu"),
    ("lunarlake-p", "lunarlake lnl"),
    ("arrowlake-p", "arrowlake arl"),
    ("pantherlake-p", "pantherlake ptl wildcatlake"),
    ("novalake-p", "novalake nvl"),
    ("sierraforest", "srf"),
    ("grandridge", "grr"),
    ("clearwaterforest", "cwf"),
    ("diamondrapids", "dmr"),
    ("zen1", "zen+ znver1 amdzen1 naples"),
    ("zen2", "znver2 amdzen2 rome"),
    ("zen3", "zen3+ znver3 amdzen3 milan"),
    ("zen4", "zen4c znver4 amdzen4 genoa bergamo siena"),
    ("zen5", "zen5c znver5 amdzen5 turin"),
];

/// Words that turn a code name into that of its server CPU, as in `Skylake-SP`.
const SERVER_WORDS: &str = "xeon server ep ex sp x w avx512";

/// These keep the beginnings of their names, which later models share.
const FIRST_OF_THEIR_LETTER: [&str; 2] = ["cascadelake-x", "graniterapids"];

/// The longest code name is three words, as in `Alder Lake N`.
const LONGEST_NAME: usize = 3;

impl Model {
    /// The model that `name` stands for, whatever its case and punctuation. It may be
    ///
    /// - the model's name, or a beginning that no other has;
    /// - another code name, such as `Coffee Lake`, `Skylake-SP`, `Milan` or `znver3`;
    /// - a product, such as `Xeon E5 v4`, or the whole model name that `lscpu` prints;
    /// - perf's form of a CPUID, such as `GenuineIntel-6-4F-1`.
    ///
    /// The name of a hybrid CPU stands for its P-cores.
    pub fn named(name: &str) -> Result<&'static Self, Error> {
        let words = Words(name.split('@').next().unwrap_or_default());
        if let Some(model) = exactly(name).or_else(|| beginning(name)).or_else(|| cpuid(words)) {
            return Ok(model);
        }
        let model = match (products::design(words), code_name(words)) {
            (Ok(design), _) => exactly(design).ok_or(Error::UnknownCpu)?,
            (Err(_), Some(model)) => model,
            (Err(error), None) => return Err(error),
        };
        let wants_e_core = model.kind.is_some() && !words.has("xeon") && words.has("e ecore atom");
        Ok(model.of_kind(CoreKind::Efficiency).filter(|_| wants_e_core).unwrap_or(model))
    }
}

/// A name as its runs of letters and digits.
#[derive(Clone, Copy)]
pub(super) struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub fn iter(self) -> impl Iterator<Item = &'a str> + Clone {
        let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '+';
        self.0.split(move |letter| !is_in_word(letter)).filter(|word| !word.is_empty())
    }

    /// Whether it has any of the words that `list` holds between spaces.
    pub fn has(self, list: &str) -> bool {
        self.iter().any(|word| is_among(word, list))
    }
}

/// Whether `word` is one of those that `list` holds between spaces.
pub(super) fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}

fn exactly(name: &str) -> Option<&'static Model> {
    Model::all().find(|model| same_letters(model.name, name))
}

fn beginning(name: &str) -> Option<&'static Model> {
    let length = letters(name).count();
    let longer = Model::all().filter(|model| letters(model.name).take(length).eq(letters(name)));
    let first = longer.clone().next()?;
    (longer.count() == 1 || FIRST_OF_THEIR_LETTER.contains(&first.name)).then_some(first)
}

/// Reads `VENDOR-FAMILY-MODEL-STEPPING`, where only the family is decimal.
fn cpuid(words: Words) -> Option<&'static Model> {
    let mut words = words.iter();
    let vendor = match words.next()? {
        word if is_among(word, "GenuineIntel") => Vendor::Intel,
        word if is_among(word, "AuthenticAMD HygonGenuine") => Vendor::Amd,
        _ => return None,
    };
    let hexadecimal = |word| u8::from_str_radix(word, 16).ok();
    let (family, model) = (words.next()?.parse().ok()?, hexadecimal(words.next()?)?);
    let stepping = words.next().map_or(Some(0), hexadecimal)?;
    Some(model_of(vendor, Signature::new(family, model, stepping), false))
}

/// The longest run of words that is a code name, as in `Intel Xeon Processor (Skylake, IBRS)`.
fn code_name(words: Words) -> Option<&'static Model> {
    let spelt_by = |start: usize, length: usize| {
        let run = words.iter().skip(start).take(length).flat_map(letters);
        Model::all().filter(|model| !model.is_generic()).find(|model| {
            let others = OTHER_NAMES.iter().filter(|(name, _)| *name == model.name);
            let mut names = others.flat_map(|(_, others)| others.split(' ')).chain([model.name]);
            names.any(|name| letters(name).eq(run.clone()))
        })
    };
    let count = words.iter().count();
    let model = (1..=LONGEST_NAME.min(count))
        .rev()
        .find_map(|length| (0..=count - length).find_map(|start| spelt_by(start, length)))?;
    let is_its_server = |server: &&Model| {
        server.name.strip_prefix(model.name).is_some_and(|suffix| is_among(suffix, "-ep -x"))
    };
    Some(Model::all().find(is_its_server).filter(|_| words.has(SERVER_WORDS)).unwrap_or(model))
}
