//! Error codes. One of the library's is its class in the low byte, under a serial number that
//! finds its sentence. The program's own lie above `MPI_ERR_LASTCODE`.

use std::collections::{BTreeMap, VecDeque};
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use rondo_abi::{ERR_LASTCODE, MAX_ERROR_STRING, describe_class};

use crate::frame::*;

const CLASS_BITS: u32 = 8;
/// An older code still has its class, and the class's description.
const SENTENCES_KEPT: usize = 256;

/// The value of the attribute `MPI_LASTUSEDCODE`: the highest error class.
pub(crate) static LAST_USED: AtomicI32 = AtomicI32::new(ERR_LASTCODE);

static SENTENCES: Mutex<VecDeque<(i32, String)>> = Mutex::new(VecDeque::new());
static ADDED: Mutex<BTreeMap<i32, Added>> = Mutex::new(BTreeMap::new());

/// One of the program's codes. A class is its own class.
struct Added {
    class: i32,
    text: Option<Vec<u8>>,
}

/// The code that stands for a failure of `call`.
pub(crate) fn record(call: &str, failure: &Failure) -> i32 {
    let Some(sentence) = &failure.sentence else { return failure.code };
    let mut sentences = lock(&SENTENCES);
    let last = sentences.back().map_or(0, |(code, _)| code >> CLASS_BITS);
    let code = (last % (ERR_LASTCODE >> CLASS_BITS) + 1) << CLASS_BITS | failure.code;
    if sentences.len() == SENTENCES_KEPT {
        sentences.pop_front();
    }
    let class = describe_class(failure.code).unwrap_or_default().0;
    sentences.push_back((code, format!("{call}: {sentence} (MPI_{class})")));
    code
}

pub(crate) fn class_of(code: i32) -> Result<i32> {
    let class = match code {
        0..ERR_LASTCODE => {
            Some(code % (1 << CLASS_BITS)).filter(|&it| describe_class(it).is_some())
        }
        ERR_LASTCODE => Some(code),
        _ => lock(&ADDED).get(&code).map(|added| added.class),
    };
    class.ok_or_else(|| unknown(code))
}

pub(crate) fn text_of(code: i32) -> Result<Vec<u8>> {
    let class = class_of(code)?;
    if let Some(added) = lock(&ADDED).get(&code) {
        return Ok(added.text.clone().unwrap_or_default());
    }
    if let Some((_, sentence)) = lock(&SENTENCES).iter().find(|(known, _)| *known == code) {
        return Ok(sentence.clone().into());
    }
    let (name, meaning) = describe_class(class).unwrap_or(("ERR_LASTCODE", "the last error code"));
    Ok(format!("{meaning} (MPI_{name})").into())
}

fn unknown(code: i32) -> Error {
    error!(ERR_ARG, "{code} is no error code")
}

pub(crate) fn error_class(code: i32, class: Out<i32>) -> Result {
    class.set(class_of(code)?);
    Ok(())
}

pub(crate) fn error_string(code: i32, text: OutText, length: Out<i32>) -> Result {
    length.set(text.set(text_of(code)?, MAX_ERROR_STRING));
    Ok(())
}

pub(crate) fn add_error_class(class: Out<i32>) -> Result {
    class.set(add(None));
    Ok(())
}

pub(crate) fn add_error_code(class: i32, code: Out<i32>) -> Result {
    ensure!(class_of(class)? == class, ERR_ARG, "errorclass is {class}, a code and not a class");
    code.set(add(Some(class)));
    Ok(())
}

fn add(class: Option<i32>) -> i32 {
    change(|added| {
        let code = added.last_key_value().map_or(ERR_LASTCODE, |(&code, _)| code) + 1;
        added.insert(code, Added { class: class.unwrap_or(code), text: None });
        code
    })
}

pub(crate) fn add_error_string(code: i32, text: &CStr) -> Result {
    let length = text.count_bytes();
    let fits = length < MAX_ERROR_STRING as usize;
    ensure!(fits, ERR_ARG, "string has {length} characters, and must fit MPI_MAX_ERROR_STRING");
    own(&mut lock(&ADDED), code)?.text = Some(text.to_bytes().to_vec());
    Ok(())
}

pub(crate) fn remove_error_string(code: i32) -> Result {
    let text = own(&mut lock(&ADDED), code)?.text.take();
    ensure!(text.is_some(), ERR_ARG, "the error code {code} has no string");
    Ok(())
}

pub(crate) const CLASS: bool = true;
pub(crate) const CODE: bool = false;

pub(crate) fn remove(is_class: bool, code: i32) -> Result {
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

fn own(added: &mut BTreeMap<i32, Added>, code: i32) -> Result<&mut Added> {
    added.get_mut(&code).ok_or_else(|| error!(ERR_ARG, "{code} is no code that the program added"))
}

fn change<T>(edit: impl FnOnce(&mut BTreeMap<i32, Added>) -> T) -> T {
    let mut added = lock(&ADDED);
    let result = edit(&mut added);
    let highest = added.iter().rfind(|(code, entry)| entry.class == **code);
    LAST_USED.store(highest.map_or(ERR_LASTCODE, |(&class, _)| class), Relaxed);
    result
}
