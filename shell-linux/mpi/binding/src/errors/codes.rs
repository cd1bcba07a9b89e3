//! Error codes. One of the library's is its class, with a serial number that finds its sentence. The
//! program's own lie above `MPI_ERR_LASTCODE`.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CStr;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};

use crate::frame::entry::{abi, limit};
use crate::frame::*;

const SERIALS: u32 = u16::MAX as u32;
const LAST_CODE: Code = Code::Last(0);
/// An older code still has its class, and the class's description.
const SENTENCES_KEPT: usize = 256;

/// The value of the attribute `MPI_LASTUSEDCODE`: the highest error class.
pub(crate) static LAST_USED: LazyLock<AtomicI32> = LazyLock::new(|| (abi().code)(LAST_CODE).into());

static SENTENCES: Mutex<VecDeque<(u32, Class, String)>> = Mutex::new(VecDeque::new());
static ADDED: Mutex<BTreeMap<Code, Added>> = Mutex::new(BTreeMap::new());

/// One of the program's codes. A class is its own class.
struct Added {
    class: Code,
    text: Option<Vec<u8>>,
}

/// The code that stands for a failure of `call`.
pub(crate) fn record(call: &str, failure: &Failure) -> Code {
    let (Some(sentence), Code::Predefined { class, .. }) = (&failure.sentence, failure.code) else {
        return failure.code;
    };
    let mut sentences = lock(&SENTENCES);
    let serial = sentences.back().map_or(0, |last| last.0) % SERIALS + 1;
    if sentences.len() == SENTENCES_KEPT {
        sentences.pop_front();
    }
    sentences.push_back((serial, class, format!("{call}: {sentence} ({})", class.c_name())));
    Code::Predefined { class, serial }
}

pub(crate) fn class_of(code: Code) -> Result<Code> {
    let class = match code {
        Code::Predefined { class, .. } => Some(class.into()),
        LAST_CODE => Some(code),
        _ => lock(&ADDED).get(&code).map(|added| added.class),
    };
    class.ok_or_else(|| error!(ERR_ARG, "{code} is no error code"))
}

pub(crate) fn text_of(code: Code) -> Result<Vec<u8>> {
    class_of(code)?;
    Ok(match code {
        Code::Predefined { class, serial } => {
            let sentences = lock(&SENTENCES);
            let known = sentences.iter().find(|it| (it.0, it.1) == (serial, class));
            let general = || format!("{} ({})", class.meaning(), class.c_name());
            // An ABI whose codes are their classes has no room for a serial number.
            let is_class = class.is_of_tools()
                || (abi().code)(Code::Predefined { class, serial: 1 }) == (abi().code)(code);
            let latest = sentences.iter().rfind(|it| serial == 0 && is_class && it.1 == class);
            match (known, latest) {
                (Some(known), _) => known.2.clone(),
                (_, Some(latest)) => format!("{}, most recently in {}", class.meaning(), latest.2),
                _ => general(),
            }
            .into()
        }
        LAST_CODE => "the last error code (MPI_ERR_LASTCODE)".into(),
        _ => lock(&ADDED).get(&code).and_then(|added| added.text.clone()).unwrap_or_default(),
    })
}

pub fn error_class(code: Code, class: Out<Code>) -> Result {
    class.set(class_of(code)?);
    Ok(())
}

pub fn error_string(code: Code, text: OutText, length: Out<i32>) -> Result {
    length.set(text.set(text_of(code)?));
    Ok(())
}

pub fn add_error_class(class: Out<Code>) -> Result {
    class.set(add(None));
    Ok(())
}

pub fn add_error_code(class: Code, code: Out<Code>) -> Result {
    ensure!(class_of(class)? == class, ERR_ARG, "errorclass is {class}, a code and not a class");
    code.set(add(Some(class)));
    Ok(())
}

fn add(class: Option<Code>) -> Code {
    change(|added| {
        let code = match added.last_key_value() {
            Some((Code::Last(number), _)) => Code::Last(number + 1),
            _ => Code::Last(1),
        };
        added.insert(code, Added { class: class.unwrap_or(code), text: None });
        code
    })
}

pub fn add_error_string(code: Code, text: &CStr) -> Result {
    let length = text.count_bytes();
    let fits = length < limit(MAX_ERROR_STRING);
    ensure!(fits, ERR_ARG, "string has {length} characters, and must fit MPI_MAX_ERROR_STRING");
    own(&mut lock(&ADDED), code)?.text = Some(text.to_bytes().to_vec());
    Ok(())
}

pub fn remove_error_string(code: Code) -> Result {
    let text = own(&mut lock(&ADDED), code)?.text.take();
    ensure!(text.is_some(), ERR_ARG, "the error code {code} has no string");
    Ok(())
}

pub const CLASS: bool = true;
pub const CODE: bool = false;

pub fn remove(is_class: bool, code: Code) -> Result {
    change(|added| {
        let members = added.values().filter(|other| other.class == code).count();
        let entry = own(added, code)?;
        let noun = if is_class { "class" } else { "code" };
        ensure!((entry.class == code) == is_class, ERR_ARG, "{code} is no error {noun}");
        ensure!(entry.text.is_none(), ERR_ARG, "remove the string of the {noun} {code} first");
        ensure!(members <= 1, ERR_ARG, "remove the codes of the class {code} first");
        added.remove(&code);
        Ok(())
    })
}

fn own(added: &mut BTreeMap<Code, Added>, code: Code) -> Result<&mut Added> {
    added.get_mut(&code).ok_or_else(|| error!(ERR_ARG, "{code} is no code that the program added"))
}

fn change<T>(edit: impl FnOnce(&mut BTreeMap<Code, Added>) -> T) -> T {
    let mut added = lock(&ADDED);
    let result = edit(&mut added);
    let highest = added.iter().rfind(|(code, entry)| entry.class == **code);
    LAST_USED.store((abi().code)(highest.map_or(LAST_CODE, |(&class, _)| class)), Relaxed);
    result
}
