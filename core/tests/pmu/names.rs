//! The names by which people call a CPU.

use rondo_core::pmu::{Error, Model};

use crate::model;

#[test]
fn products_and_code_names_give_their_model() {
    for (expected, names) in [
        ("sandybridge-ep", "Intel(R) Xeon(R) CPU E5-2670 0 @ 2.60GHz|jaketown|Core i7-3930K"),
        ("ivybridge", "Xeon E3-1230 V2|i7-3770K"),
        ("haswell-ep", "Xeon E7-8890 v3|i7-5960X|Haswell-EX"),
        ("broadwell", "Intel Core Processor (Broadwell, no TSX)|5th Gen Core"),
        ("broadwell-ep", "Xeon E5 v4|Intel(R) Xeon(R) CPU E5-2680 v4 @ 2.40GHz|e5-2699av4"),
        ("broadwell-ep", "broadwellx|BDX|GenuineIntel-6-4F-1|Intel® Xeon® E5\u{a0}v4"),
        ("broadwell-de", "Xeon D-1541"),
        ("skylake", "Coffee Lake|Intel(R) Core(TM) i9-9900K CPU|i5-10210U|Xeon E-2288G"),
        ("skylake-x", "Xeon Gold 6148|Skylake-SP|skylake-avx512|i9-7980XE|Xeon W-2145"),
        ("skylake-x", "Intel Xeon Processor (Skylake, IBRS)"),
        ("cascadelake-x", "Xeon Platinum 8272CL|Xeon 6248R|Xeon Platinum 8380H|c"),
        ("cascadelake-x", "GenuineIntel-6-55-7|2nd Gen Xeon Scalable"),
        ("icelake", "i7-1065G7|icelake-client"),
        ("icelake-x", "Xeon Silver 4314|Ice Lake-SP|icelake-server"),
        ("tigerlake", "11th Gen Intel(R) Core(TM) i7-1165G7 @ 2.80GHz|i7-11800H"),
        ("rocketlake", "i9-11900K|Xeon E-2388G"),
        ("sapphirerapids", "Xeon Platinum 8480+|Intel (R) Xeon (R) CPU Max 9480|Xeon w9-3495X"),
        ("emeraldrapids", "INTEL(R) XEON(R) PLATINUM 8581C CPU @ 2.10GHz"),
        ("graniterapids", "Intel(R) Xeon(R) 6980P|gran"),
        ("sierraforest", "Xeon 6780E|Sierra Forest"),
        ("alderlake-p", "Alder Lake|Raptor Lake|i9-13900K|i7-1260P|Xeon E-2488"),
        ("alderlake-e", "Alder Lake-N|Intel(R) N100|raptorlake-e|Core i3-N305"),
        ("meteorlake-p", "Intel(R) Core(TM) Ultra 7 155H|Core Ultra 7 255U"),
        ("lunarlake-p", "Core Ultra 7 258V"),
        ("arrowlake-p", "Core Ultra 9 285K|Arrow Lake-S"),
        ("zen1", "EPYC 7601|Ryzen 7 2700X|Ryzen 5 3400G|Zen+"),
        ("zen2", "AMD EPYC 7H12 64-Core Processor|Rome|Ryzen 7 5700U|Ryzen 5 7520U"),
        ("zen3", "AMD EPYC 7R13|AMD EPYC-Milan Processor|znver3|AuthenticAMD-25-1-1|EPYC 75F3"),
        ("zen4", "AMD EPYC 9754 128-Core Processor|Ryzen 9 7950X3D|4th Gen EPYC|AMD Zen 4"),
        ("zen5", "EPYC 9005|Ryzen 9 9950X|AMD Ryzen AI 9 HX 370 w/ Radeon 890M"),
    ] {
        for name in names.split('|') {
            assert_eq!(Model::named(name).map(|model| model.name), Ok(expected), "{name}");
        }
    }
    for listed in Model::all().filter(|model| !model.is_generic()) {
        assert_eq!([model(listed.name), model(listed.title)], [listed; 2]);
    }
}

#[test]
fn a_name_that_says_too_little_or_is_not_known_is_refused() {
    for name in ["Xeon", "Xeon E5", "Xeon 6", "AMD EPYC", "Core i7", "11th Gen Core", "Ryzen 7000"]
    {
        assert_eq!(Model::named(name), Err(Error::AmbiguousCpu), "{name}");
    }
    for name in ["Intel Pentium", "Xeon Phi 7250", "Xeon E7-4870", "Xeon E5 v9", "i7-920", "zen 9"]
    {
        assert_eq!(Model::named(name), Err(Error::UnknownCpu), "{name}");
    }
}
