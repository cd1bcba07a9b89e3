//! Views and file pointers (MPI 4.1, 14.3, 14.4.3 and 14.4.4).

use std::ffi::CStr;

use rondo_core::io::{Mode, View, Whence};

use super::datarep::Datarep;
use super::{File, ballot, hints};
use crate::datatype::Type;
use crate::frame::names::Datatypes::BYTE;
use crate::frame::*;
use crate::info::Info;

/// What the program has set the view with.
#[derive(Clone)]
pub(super) struct ViewArguments {
    etype: Held<Type>,
    filetype: Held<Type>,
    pub(super) datarep: Datarep,
}

impl ViewArguments {
    pub(super) fn of_bytes() -> Result<Self> {
        let byte = Type::get(BYTE.into(), "MPI_BYTE")?;
        Ok(Self { etype: byte.hold(), filetype: byte.hold(), datarep: Datarep::Native })
    }

    fn new(etype: &Named<Type>, filetype: &Named<Type>, datarep: &CStr) -> Result<Self> {
        etype.committed().and(filetype.committed())?;
        Ok(Self {
            etype: etype.hold(),
            filetype: filetype.hold(),
            datarep: Datarep::named(datarep)?,
        })
    }
}

pub fn file_set_view(
    file: &File,
    displacement: Option<i64>,
    etype: Lookup<Type>,
    filetype: Lookup<Type>,
    datarep: Result<&CStr>,
    info: Lookup<Info>,
) -> Result {
    let open = file.at_rest()?;
    // In sequential mode this is collective, whatever each rank has asked for.
    let is_needed = displacement.is_none() || open.mode().contains(Mode::SEQUENTIAL);
    let current = if is_needed { open.current_displacement(runtime()) } else { Ok(0) };
    let make = || {
        let it =
            info.optional().and(ViewArguments::new(etype.get()?, filetype.get()?, datarep?))?;
        let (etype, filetype) = (it.datarep.layout(&it.etype)?, it.datarep.layout(&it.filetype)?);
        let displacement = file.check(displacement.map_or(current, Ok))?;
        Ok((file.check(View::new(displacement, etype.size(), filetype))?, it))
    };
    let own = make();
    let sameness = own.as_ref().map_or(0, |(_, it)| it.datarep.fingerprint());
    let set = open.set_view(runtime(), ballot(&own).map(|(view, _)| view.clone()), sameness);
    let (_, arguments) = own?;
    file.check(set)?;
    let old = std::mem::replace(&mut *lock(&file.view), arguments);
    drop(old);
    hints::file_set_info(file, info)
}

pub fn file_get_view(
    file: &File,
    displacement: Out<i64>,
    etype: Out<DatatypeHandle>,
    filetype: Out<DatatypeHandle>,
    datarep: OutText,
) -> Result {
    let arguments = lock(&file.view).clone();
    displacement.set(file.open.view().displacement());
    etype.set(arguments.etype.reissue());
    filetype.set(arguments.filetype.reissue());
    datarep.set(arguments.datarep.name());
    Ok(())
}

pub fn file_get_type_extent(file: &File, datatype: &Named<Type>, extent: Out<i64>) -> Result {
    let datarep = lock(&file.view).datarep;
    extent.set(datarep.layout(datatype)?.extent());
    Ok(())
}

pub fn file_get_byte_offset(file: &File, etypes: i64, offset: Out<i64>) -> Result {
    offset.set(file.check(file.open.byte_offset(etypes))?);
    Ok(())
}

fn whence(whence: Int) -> Result<Whence> {
    match whence.constant {
        Some(SEEK_SET) => Ok(Whence::Set),
        Some(SEEK_CUR) => Ok(Whence::Current),
        Some(SEEK_END) => Ok(Whence::End),
        _ => Err(error!(ERR_ARG, "whence is {whence}, which is no MPI_SEEK_ constant")),
    }
}

pub fn file_seek(file: &File, etypes: i64, from: Int) -> Result {
    file.check(file.open.seek(etypes, whence(from)?))
}

pub fn file_get_position(file: &File, etypes: Out<i64>) -> Result {
    etypes.set(file.check(file.open.position())?);
    Ok(())
}

pub fn file_seek_shared(file: &File, etypes: i64, from: Int) -> Result {
    let own = whence(from);
    let moved = file.open.seek_shared(runtime(), etypes, ballot(&own).copied());
    own.and(file.check(moved))
}

pub fn file_get_position_shared(file: &File, etypes: Out<i64>) -> Result {
    etypes.set(file.check(file.open.shared_position(runtime()))?);
    Ok(())
}
