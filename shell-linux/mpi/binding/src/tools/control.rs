//! Control variables and enumerations (MPI 4.1, 15.3.5 and 15.3.6). Each row of the settings is a
//! control variable, with its position there as its index.

use std::ffi::CStr;
use std::time::Duration;

use rondo::settings::own;
use rondo_core::settings::{Form, Setting, Settings};

use super::events::ELEMENTS;
use super::*;
use crate::frame::names::Datatypes;

const NOUN: &str = "control variable";

/// The enumeration that names the elements of an event. That of each setting follows, by its index.
pub(super) const ELEMENT_NAMES: ToolHandle = 1 << 8;

/// How the program holds a setting's value.
#[derive(Clone, Copy)]
enum Storage {
    Enumerated,
    Unsigned,
    Size,
    /// A number, or -1 for the setting's word.
    NumberOrWord,
    /// Seconds, or -1 for the setting's word.
    Seconds,
    /// At most so many characters, and a terminator.
    Text(usize),
}

impl Storage {
    fn of(row: &Setting) -> Self {
        match row.form() {
            Form::Choice => Self::Enumerated,
            Form::Milliseconds => Self::Seconds,
            Form::Text(most) => Self::Text(most),
            _ if row.words().next().is_some() => Self::NumberOrWord,
            Form::Count => Self::Unsigned,
            Form::Bytes => Self::Size,
        }
    }

    fn datatype(self) -> Datatypes {
        match self {
            Self::Enumerated => Datatypes::INT,
            Self::Unsigned => Datatypes::UNSIGNED,
            Self::Size => Datatypes::UNSIGNED_LONG_LONG,
            Self::NumberOrWord => Datatypes::COUNT,
            Self::Seconds => Datatypes::DOUBLE,
            Self::Text(_) => Datatypes::CHAR,
        }
    }
}

/// The row's meaning, and what its number does not say by itself.
fn description(row: &Setting) -> String {
    let unit = match row.form() {
        Form::Bytes => " In bytes.",
        Form::Milliseconds => " In seconds.",
        _ => "",
    };
    let word = row.words().next().filter(|_| row.form() != Form::Choice);
    let word = word.map(|(number, word)| format!(" {number} means {word}."));
    format!("{}{unit}{}", row.meaning(), word.unwrap_or_default())
}

pub fn t_cvar_get_num(count: Out<i32>) -> Result {
    counted(Settings::rows().count(), count)
}

pub fn t_cvar_get_index(name: &CStr, index: Out<i32>) -> Result {
    let row = Settings::find(&name.to_string_lossy());
    let position = row.and_then(|row| Settings::rows().position(|it| it.name() == row.name()));
    found(position, (NOUN, name), index)
}

pub fn t_cvar_get_info(
    index: i32,
    name: Option<OutText>,
    name_length: Wanted<i32>,
    verbosity: Wanted<Int>,
    datatype: Wanted<DatatypeHandle>,
    enumeration: Wanted<ToolHandle>,
    text: Option<OutText>,
    text_length: Wanted<i32>,
    bind: Wanted<Int>,
    scope: Wanted<Int>,
) -> Result {
    let row = at(Settings::rows(), index, NOUN)?;
    give(row.name(), (name, name_length));
    give(description(row), (text, text_length));
    datatype.set(Storage::of(row).datatype());
    let is_choice = row.form() == Form::Choice;
    enumeration.set(if is_choice { ELEMENT_NAMES + 1 + index as usize } else { NULL });
    bind.set(T_BIND_NO_OBJECT);
    let (audience, reach) = match row.is_for_launcher() {
        true => (T_VERBOSITY_USER_BASIC, T_SCOPE_CONSTANT),
        false => (T_VERBOSITY_TUNER_BASIC, T_SCOPE_ALL_EQ),
    };
    verbosity.set(audience);
    scope.set(reach);
    Ok(())
}

pub fn t_cvar_handle_alloc(
    index: i32,
    _object: *mut std::ffi::c_void,
    handle: Out<ToolHandle>,
    count: Out<i32>,
) -> Result {
    let (row, mut tools) = (at(Settings::rows(), index, NOUN)?, tools()?);
    handle.set(tools.new_handle());
    tools.controls.insert(handle.get(), row);
    count.set(if let Form::Text(most) = row.form() { most as i32 + 1 } else { 1 });
    Ok(())
}

pub fn t_cvar_handle_free(handle: Out<ToolHandle>) -> Result {
    row_of(handle.get())?;
    tools()?.controls.remove(&handle.get());
    handle.set(NULL);
    Ok(())
}

fn row_of(handle: ToolHandle) -> Result<&'static Setting> {
    let row = tools()?.controls.get(&handle).copied();
    row.ok_or_else(|| bad_handle(handle, "handle of a control variable"))
}

pub fn t_cvar_read(handle: ToolHandle, value: Value) -> Result {
    let row = row_of(handle)?;
    let settings = own::current().map_err(|why| Error::new(T_ERR_NOT_ACCESSIBLE, || why))?;
    let number = row.number(&settings).unwrap_or_default();
    // SAFETY: each is the datatype and the count that the program has been told.
    unsafe {
        match Storage::of(row) {
            Storage::Enumerated | Storage::Unsigned => value.set(number as u32),
            Storage::Size | Storage::NumberOrWord => value.set(number),
            Storage::Seconds => value.set(number as f64 / if number < 0 { 1.0 } else { 1e3 }),
            Storage::Text(most) => {
                let room = TextPointer { start: value.0, room: most as i32 + 1 };
                let room: OutText = Argument::accept(room, "buf")?;
                room.set(row.value(&settings).to_string());
            }
        }
    }
    Ok(())
}

pub fn t_cvar_write(handle: ToolHandle, value: Value) -> Result {
    let row = row_of(handle)?;
    let too_late = || {
        let by = if row.is_for_launcher() { "the launcher" } else { "the start of MPI" };
        error!(T_ERR_CVAR_SET_NEVER, "{} has been fixed by {by}", row.name())
    };
    if !own::is_open(row) {
        return Err(too_late());
    }
    let written = own::write(row, &spelled(row, value)?);
    written.map_err(|why| Error::new(T_ERR_INVALID, || why))?.then_some(()).ok_or_else(too_late)
}

/// The program's value, as the setting's text.
fn spelled(row: &'static Setting, value: Value) -> Result<String> {
    let whole = |number: i128| (number.try_into().ok(), number.to_string());
    // SAFETY: as in `t_cvar_read`.
    let (number, shown) = unsafe {
        match Storage::of(row) {
            Storage::Enumerated => whole(value.get::<i32>().into()),
            Storage::Unsigned => whole(value.get::<u32>().into()),
            Storage::Size => whole(value.get::<u64>().into()),
            Storage::NumberOrWord => whole(value.get::<i64>().into()),
            Storage::Seconds => (milliseconds(value.get()), value.get::<f64>().to_string()),
            Storage::Text(most) => {
                let length = libc::strnlen(value.0.cast(), most + 1);
                let text = String::from_utf8(std::slice::from_raw_parts(value.0, length).into());
                return text.map_err(|_| error!(T_ERR_INVALID, "{} must be UTF-8", row.name()));
            }
        }
    };
    let text = number.and_then(|number| row.spell(number)).map(|text| text.as_ref().to_owned());
    text.ok_or_else(|| {
        error!(T_ERR_INVALID, "{} cannot be {shown}: it must be {}", row.name(), row.expected())
    })
}

fn milliseconds(seconds: f64) -> Option<i64> {
    match Duration::try_from_secs_f64(seconds) {
        Ok(time) => ((time.as_micros() + 500) / 1000).try_into().ok(),
        Err(_) => (seconds == -1.0).then_some(-1),
    }
}

/// The name of an enumeration, and its items.
fn enumeration(handle: ToolHandle) -> Result<(&'static str, Vec<(i32, &'static str)>)> {
    check_started()?;
    if handle == ELEMENT_NAMES {
        return Ok(("message", (0..).zip(ELEMENTS.map(|element| element.name)).collect()));
    }
    let row = Settings::rows().nth(handle.wrapping_sub(ELEMENT_NAMES + 1));
    let row = row.filter(|row| row.form() == Form::Choice);
    row.map(|row| (row.name(), row.words().collect()))
        .ok_or_else(|| bad_handle(handle, "enumeration"))
}

pub fn t_enum_get_info(
    handle: ToolHandle,
    count: Wanted<i32>,
    name: Option<OutText>,
    name_length: Wanted<i32>,
) -> Result {
    let (title, items) = enumeration(handle)?;
    count.set(items.len() as i32);
    give(title, (name, name_length));
    Ok(())
}

pub fn t_enum_get_item(
    handle: ToolHandle,
    index: i32,
    value: Wanted<i32>,
    name: Option<OutText>,
    name_length: Wanted<i32>,
) -> Result {
    let (number, word) = at(enumeration(handle)?.1, index, "item")?;
    value.set(number);
    give(word, (name, name_length));
    Ok(())
}
