//! Info objects (MPI 4.1, chapter 10).

use std::ffi::{CStr, OsString};
use std::os::unix::ffi::OsStringExt;
use std::sync::Mutex;

use crate::frame::entry::limit;
use crate::frame::names::Infos::INFO_ENV;
use crate::frame::*;
use crate::{environment, session};

type Text = Vec<u8>;

/// Keys and values, in the order in which the keys were first set.
#[derive(Default)]
pub struct Info(Mutex<Vec<(Text, Text)>>);

object!(Info, Infos, |INFO_ENV| Some(Info::of_job()));

/// A hint by which a program promises something: its key, and its values with the default first.
pub(crate) type Promise = (&'static str, [&'static str; 2]);

pub(crate) const BOOLEAN: [&str; 2] = ["false", "true"];

impl Info {
    pub(crate) fn value(&self, key: impl AsRef<[u8]>) -> Option<Text> {
        lock(&self.0).iter().find(|pair| pair.0 == key.as_ref()).map(|pair| pair.1.clone())
    }

    /// The value as text, without the blanks around it.
    pub(crate) fn text(&self, key: &str) -> Option<String> {
        self.value(key).map(|value| String::from_utf8_lossy(value.trim_ascii()).into())
    }

    pub(crate) fn set(&self, key: impl Into<Text>, value: impl Into<Text>) {
        let (key, value) = (key.into(), value.into());
        let mut pairs = lock(&self.0);
        match pairs.iter_mut().find(|pair| pair.0 == key) {
            Some(pair) => pair.1 = value,
            None => pairs.push((key, value)),
        }
    }

    /// Takes those of `promises` that `info` gives one of their values, and ignores all else.
    pub(crate) fn adopt(&self, promises: &[Promise], info: Option<&Info>) {
        for (key, values) in promises {
            let given = info.and_then(|info| info.value(key)).unwrap_or_default();
            if let Some(value) = values.iter().find(|it| it.as_bytes() == given.trim_ascii()) {
                self.set(*key, *value);
            }
        }
    }

    /// Gives the program these hints, with the default of each of `promises` that is not among them.
    pub(crate) fn hand_out_hints(
        &self,
        promises: &[Promise],
        session: SessionHandle,
        handle: Out<InfoHandle>,
    ) -> Result {
        let info = self.clone();
        for (key, [default, _]) in promises.iter().filter(|(key, _)| self.value(key).is_none()) {
            info.set(*key, *default);
        }
        info.set(session::MEMORY_KINDS, session::memory_kinds(session));
        handle.set(info.register()?);
        Ok(())
    }

    /// The keys and their values, as text.
    pub(crate) fn pairs(&self) -> Vec<[String; 2]> {
        let text = |bytes: &Text| String::from_utf8_lossy(bytes).into();
        lock(&self.0).iter().map(|(key, value)| [key, value].map(text)).collect()
    }

    /// How the job was started (MPI 4.1, 11.2.1).
    fn of_job() -> Self {
        let info = Self::of_process();
        environment::description().into_iter().for_each(|(key, value)| info.set(key, value));
        info
    }

    /// The part of that which is the same before, during and after MPI.
    fn of_process() -> Self {
        let info = Self::default();
        let set = |key: &str, mut value: Text| {
            value.truncate(limit(MAX_INFO_VAL) - 1);
            info.set(key, value);
        };
        let words: Vec<_> = std::env::args_os().map(OsString::into_vec).collect();
        if let [command, arguments @ ..] = &words[..] {
            set("command", command.clone());
            if !arguments.is_empty() {
                set("argv", arguments.join(&b' '));
            }
        }
        set("host", environment::host_name());
        set("arch", std::env::consts::ARCH.into());
        if let Ok(directory) = std::env::current_dir() {
            set("wdir", directory.into_os_string().into_vec());
        }
        info
    }
}

impl Clone for Info {
    fn clone(&self) -> Self {
        Self(Mutex::new(lock(&self.0).clone()))
    }
}

fn checked(key: &CStr) -> Result<&[u8]> {
    let (length, most) = (key.count_bytes(), limit(MAX_INFO_KEY));
    let fits = (1..=most).contains(&length);
    ensure!(fits, ERR_INFO_KEY, "key has {length} characters, and must have 1 to {most}");
    Ok(key.to_bytes())
}

/// The value of `key`. `flag` says whether there is one.
fn look_up(info: &Info, key: &CStr, flag: Out<bool>) -> Result<Option<Text>> {
    let value = info.value(checked(key)?);
    flag.set(value.is_some());
    Ok(value)
}

pub fn info_create(handle: Out<InfoHandle>) -> Result {
    handle.set(Info::default().register()?);
    Ok(())
}

pub fn info_create_env(_argc: i32, _argv: *mut *mut u8, handle: Out<InfoHandle>) -> Result {
    handle.set(Info::of_process().register()?);
    Ok(())
}

pub fn info_dup(info: &Info, handle: Out<InfoHandle>) -> Result {
    handle.set(info.clone().register()?);
    Ok(())
}

pub fn info_free(handle: Out<InfoHandle>) -> Result {
    Info::free(handle)
}

pub fn info_set(info: &Info, key: &CStr, value: &CStr) -> Result {
    let (key, length, most) = (checked(key)?, value.count_bytes(), limit(MAX_INFO_VAL));
    ensure!(length <= most, ERR_INFO_VALUE, "value has {length} characters, and may have {most}");
    info.set(key, value.to_bytes());
    Ok(())
}

pub fn info_delete(info: &Info, key: &CStr) -> Result {
    let (bytes, mut pairs) = (checked(key)?, lock(&info.0));
    let index = pairs.iter().position(|pair| pair.0 == bytes);
    pairs.remove(index.ok_or_else(|| error!(ERR_INFO_NOKEY, "info has no key {key:?}"))?);
    Ok(())
}

pub fn info_get(info: &Info, key: &CStr, most: i32, text: OutText, flag: Out<bool>) -> Result {
    ensure!(most >= 0, ERR_ARG, "valuelen is {most}, and cannot be negative");
    if let Some(value) = look_up(info, key, flag)? {
        text.set_within(value, most.saturating_add(1));
    }
    Ok(())
}

pub fn info_get_string(
    info: &Info,
    key: &CStr,
    length: Out<i32>,
    text: Option<OutText>,
    flag: Out<bool>,
) -> Result {
    let room = length.get();
    ensure!(room >= 0, ERR_ARG, "buflen is {room}, and cannot be negative");
    ensure!(room == 0 || text.is_some(), ERR_ARG, "value is a null pointer");
    if let Some(value) = look_up(info, key, flag)? {
        length.set(value.len() as i32 + 1);
        if let Some(text) = text {
            text.set_within(value, room);
        }
    }
    Ok(())
}

pub fn info_get_valuelen(info: &Info, key: &CStr, length: Out<i32>, flag: Out<bool>) -> Result {
    if let Some(value) = look_up(info, key, flag)? {
        length.set(value.len() as i32);
    }
    Ok(())
}

pub fn info_get_nkeys(info: &Info, count: Out<i32>) -> Result {
    count.set(lock(&info.0).len() as i32);
    Ok(())
}

pub fn info_get_nthkey(info: &Info, n: i32, key: OutText) -> Result {
    let pairs = lock(&info.0);
    let (pair, count) = (usize::try_from(n).ok().and_then(|n| pairs.get(n)), pairs.len());
    let pair = pair.ok_or_else(|| error!(ERR_ARG, "n is {n}, and info has {count} keys"))?;
    // The longest key has `MPI_MAX_INFO_KEY` characters, and its terminator comes after those.
    key.set_within(&pair.0, limit(MAX_INFO_KEY) as i32 + 1);
    Ok(())
}
