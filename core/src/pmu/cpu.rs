//! Which CPU this is, and which counters it has.

use super::counter::{MOST_FIXED, most_general};
use super::tables::Cores;
use super::{CoreKind, Counter, Error, Model, Vendor};

/// The family, model and stepping that CPUID reports, with their extensions added in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[cfg_attr(not(rondo_all_items), doc(hidden))]
pub struct Signature {
    /// The family.
    pub family: u16,
    /// The model number.
    pub model: u8,
    /// The stepping.
    pub stepping: u8,
}

impl Signature {
    pub(super) fn new(family: u16, model: u8, stepping: u8) -> Self {
        Self { family, model, stepping }
    }

    fn from_eax(eax: u32) -> Self {
        let nibble = |at: u32| (eax >> at & 0xf) as u8;
        let base = nibble(8);
        Self {
            family: u16::from(base) + if base == 0xf { (eax >> 20 & 0xff) as u16 } else { 0 },
            model: nibble(4) | if base >= 6 { nibble(16) << 4 } else { 0 },
            stepping: nibble(0),
        }
    }
}

/// A hardware thread's PMU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cpu {
    /// The microarchitecture.
    pub model: &'static Model,
    /// What CPUID said, unless the CPU was chosen by name.
    pub signature: Option<Signature>,
    /// The number of general counters.
    pub general: u8,
    /// The number of fixed counters.
    pub fixed: u8,
    /// Whether counters also need their bit in [`Vendor::global_control`].
    pub global_control: bool,
    /// Whether the AnyThread bit works.
    pub any_thread: bool,
    general_width: u8,
    fixed_width: u8,
}

const USUAL_WIDTH: u8 = 48;
const EXTENDED: u32 = 0x8000_0000;

impl Cpu {
    /// The PMU of a model as its maker describes it, with the sibling thread on or off.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn typical(model: &'static Model, smt: bool) -> Self {
        Self {
            model,
            signature: None,
            general: model.general_counters(smt).min(most_general(model.vendor())),
            fixed: model.fixed_counters(),
            global_control: model.is(Cores::INTEL | Cores::ZEN4 | Cores::ZEN5),
            any_thread: model.is(Cores::BEFORE_ICL),
            general_width: USUAL_WIDTH,
            fixed_width: USUAL_WIDTH,
        }
    }

    /// The PMU of the model with this name, with Hyper-Threading on.
    pub fn named(name: &str) -> Result<Self, Error> {
        Ok(Self::typical(Model::named(name)?, true))
    }

    /// The hardware thread on which the caller runs.
    #[cfg(target_arch = "x86_64")]
    pub fn host() -> Self {
        Self::identify(|leaf| {
            let found = core::arch::x86_64::__cpuid_count(leaf, 0);
            [found.eax, found.ebx, found.ecx, found.edx]
        })
    }

    /// The CPU for which `cpuid` gives EAX, EBX, ECX and EDX of a leaf's subleaf 0. The numbers of
    /// counters are CPUID's and not the table's, because hypervisors hide counters.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn identify(cpuid: impl Fn(u32) -> [u32; 4]) -> Self {
        // Above the highest leaf, Intel answers with the contents of another one.
        let leaf = |leaf| if leaf <= cpuid(leaf & EXTENDED)[0] { cpuid(leaf) } else { [0; 4] };
        let [_, b, c, d] = cpuid(0).map(u32::to_le_bytes);
        let vendor = match [b, d, c].as_flattened() {
            b"AuthenticAMD" | b"HygonGenuine" => Vendor::Amd,
            _ => Vendor::Intel,
        };
        let signature = Signature::from_eax(leaf(1)[0]);
        let efficiency_core = leaf(0x1a)[0] >> 24 == 0x20;
        let mut cpu = Self::typical(model_of(vendor, signature, efficiency_core), true);
        cpu.signature = Some(signature);
        match vendor {
            Vendor::Intel => {
                let [eax, _, _, edx] = leaf(0xa);
                let [version, general, general_width, _] = eax.to_le_bytes();
                cpu.general = if version >= 1 { general } else { 0 };
                cpu.fixed = if version >= 2 { (edx & 0x1f) as u8 } else { 0 };
                cpu.global_control = version >= 2;
                cpu.any_thread &= edx & 1 << 15 == 0;
                (cpu.general_width, cpu.fixed_width) = (general_width, (edx >> 5) as u8);
            }
            Vendor::Amd => {
                let [eax, ebx, _, _] = leaf(EXTENDED + 0x22);
                cpu.global_control = eax & 1 != 0;
                if cpu.global_control {
                    cpu.general = (ebx & 0xf) as u8;
                } else if leaf(EXTENDED + 1)[2] & 1 << 23 == 0 {
                    cpu.general = 0;
                }
            }
        }
        cpu.general = cpu.general.min(most_general(vendor));
        cpu.fixed = cpu.fixed.min(MOST_FIXED);
        cpu
    }

    /// The PMU of the same CPU's cores of `kind`, so that an answer does not depend on where CPUID
    /// happened to run. A CPU with one kind of core stays as it is.
    #[must_use]
    #[doc(hidden)]
    pub fn of_kind(self, kind: CoreKind) -> Self {
        let model = match self.signature {
            Some(found) => model_of(self.model.vendor(), found, kind != CoreKind::Performance),
            None => self.model.of_kind(kind).unwrap_or(self.model),
        };
        if model == self.model {
            return self;
        }
        // CPUID spoke for another kind of core, so keep to the counters that both have.
        let typical = Self::typical(model, true);
        let (general, fixed) = (self.general.min(typical.general), self.fixed.min(typical.fixed));
        Self { model, general, fixed, ..self }
    }

    /// Whether it has `counter`.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn has(&self, counter: Counter) -> bool {
        match counter {
            Counter::General(index) => index < self.general,
            Counter::Fixed(index) => index < self.fixed,
        }
    }

    /// How far `counter` has moved between two readings, if it wrapped at most once.
    #[cfg_attr(not(rondo_all_items), doc(hidden))]
    pub fn advance(&self, counter: Counter, before: u64, after: u64) -> u64 {
        let width = match counter {
            Counter::General(_) => self.general_width,
            Counter::Fixed(_) => self.fixed_width,
        };
        after.wrapping_sub(before) & u64::MAX >> (64 - width.clamp(1, 64))
    }
}

pub(super) fn model_of(
    vendor: Vendor,
    signature: Signature,
    efficiency_core: bool,
) -> &'static Model {
    let of_vendor = Model::all().filter(|model| model.vendor() == vendor);
    let mut fitting = of_vendor.clone().filter(|model| {
        model.family == signature.family
            && model.numbers.iter().any(|numbers| numbers.contains(&signature.model))
    });
    // Where two models share a number, the second is a later stepping or the other kind of core.
    let (first, second) = (fitting.next(), fitting.next());
    let second = second.filter(|model| {
        if model.is_efficiency_core() { efficiency_core } else { signature.stepping >= 5 }
    });
    second.or(first).or(of_vendor.last()).expect("each vendor has a generic model")
}
