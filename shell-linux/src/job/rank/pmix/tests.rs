//! The declarations against PMIx's headers. Jobs under its launchers are among the C library's tests.

use std::fmt::Write;
use std::mem::offset_of;
use std::process::Command;
use std::{env, fs};

use super::abi::*;
use super::{Placement, placement_among};

#[test]
fn a_list_of_local_ranks_must_hold_this_one() {
    assert_eq!(placement_among(b"7,3, 5", 5, 8), Some(Placement { leader: 3, ranks: 3 }));
    for peers in ["", "0,1", "5,8", "5,", "4-6"] {
        assert_eq!(placement_among(peers.as_bytes(), 5, 8), None, "{peers}");
    }
}

#[test]
#[ignore = "needs the directories of PMIx's headers in $PMIX_INCLUDE, between colons"]
fn the_declarations_agree_with_the_headers() {
    let mut facts = Vec::new();
    macro_rules! values {
        ($($name:ident)*) => { $(facts.push(format!("(PMIX_{}) == {}", stringify!($name), $name));)* };
    }
    macro_rules! keys {
        ($($name:ident)*) => {
            $(facts.push(format!("!__builtin_strcmp(PMIX_{}, {:?})", stringify!($name), $name));)*
        };
    }
    macro_rules! layouts {
        ($($ours:ident = $theirs:ident: $($field:ident)+;)*) => {$(
            facts.push(format!("sizeof({}) == {}", stringify!($theirs), size_of::<$ours>()));
            $(
                let field = stringify!($field).replace("r#", "");
                let offset = offset_of!($ours, $field);
                facts.push(format!("offsetof({}, {field}) == {offset}", stringify!($theirs)));
            )+
        )*};
    }
    values!(SUCCESS OPERATION_SUCCEEDED RANK_WILDCARD GLOBAL BOOL STRING INT UINT32 BYTE_OBJECT);
    keys!(JOB_SIZE UNIV_SIZE APPNUM HOSTNAME LOCAL_PEERS COLLECT_DATA);
    layouts! {
        Proc = pmix_proc_t: nspace rank;
        Bytes = pmix_byte_object_t: bytes size;
        Value = pmix_value_t: r#type data;
        Info = pmix_info_t: key flags value;
        Published = pmix_pdata_t: proc key value;
    }
    facts.push("sizeof(pmix_data_type_t) == 2".into());
    for (name, prototype) in Library::PROTOTYPES {
        facts.push(format!("__builtin_types_compatible_p(__typeof__({name}), {prototype})"));
    }
    let mut program = "#include <pmix.h>\n#include <stddef.h>\n".to_owned();
    facts.iter().for_each(|fact| writeln!(program, "_Static_assert({fact}, {fact:?});").unwrap());
    let file = tempfile::NamedTempFile::with_suffix(".c").unwrap();
    fs::write(&file, program).unwrap();
    for headers in env::split_paths(&env::var_os("PMIX_INCLUDE").unwrap()) {
        assert!(headers.join("pmix.h").exists(), "{headers:?}");
        let mut cc = Command::new("cc");
        assert!(
            cc.args(["-fsyntax-only", "-I"])
                .args([&headers, file.path()])
                .status()
                .unwrap()
                .success()
        );
    }
}
