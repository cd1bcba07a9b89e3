//! Starting processes (MPI 4.1, 11.8).

use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, iter, slice};

use rondo::job::Program;
use rondo::raw::ConnectClass;

use super::{checked_root, hint, meet, time_limit};
use crate::comm::{Comm, NewComm};
use crate::frame::*;
use crate::info::Info;

/// What the root asks for one program. `arguments` is null, or ends with a null.
struct Command<'call> {
    name: &'call CStr,
    arguments: *mut *mut u8,
    maxprocs: i32,
    info: Option<&'call Info>,
}

fn os_text(text: &CStr) -> &OsStr {
    OsStr::from_bytes(text.to_bytes())
}

impl Command<'_> {
    /// How many ranks to start.
    fn ranks(&self) -> Result<u32> {
        let most = self.maxprocs;
        ensure!(most >= 0, ERR_ARG, "maxprocs is {most}, and cannot be negative");
        let Some(soft) = hint(self.info, "soft") else { return Ok(most.cast_unsigned()) };
        let each: Option<Vec<_>> = soft.split(',').map(|it| largest_in(it, most.into())).collect();
        let Some(each) = each else {
            return Err(error!(
                ERR_INFO_VALUE,
                "soft is {soft:?}, and must be a list such as 1,4:8,16:64:16"
            ));
        };
        let largest = each.into_iter().flatten().max().and_then(|it| u32::try_from(it).ok());
        largest.ok_or_else(|| {
            error!(ERR_SPAWN, "soft is {soft:?}, which allows no number up to {most}")
        })
    }

    fn program(&self, ranks: u32) -> Result<Program> {
        ensure!(!self.name.is_empty(), ERR_SPAWN, "command is empty");
        let value =
            |key: &str| Some(OsStr::from_bytes(self.info?.value(key)?.trim_ascii()).to_owned());
        let name = Path::new(os_text(self.name));
        let places = Vec::from_iter(value("path").iter().flat_map(env::split_paths));
        let found = places.iter().map(|place| place.join(name)).find(|file| file.is_file());
        let file = found.and_then(|file| std::path::absolute(file).ok()).unwrap_or(name.into());
        // SAFETY: the program has promised a list that ends with a null, of terminated strings.
        let arguments = (0..).map_while(|index| unsafe {
            let text = (!self.arguments.is_null()).then(|| *self.arguments.add(index))?;
            (!text.is_null()).then(|| os_text(CStr::from_ptr(text.cast())))
        });
        let mut program = Program::new(ranks, file).args(arguments);
        for key in ["host", "hostfile"] {
            program =
                hint(self.info, key).into_iter().fold(program, |it, hosts| it.place(key, hosts));
        }
        // This key is Open MPI's, and has an assignment on each line.
        for line in hint(self.info, "env").unwrap_or_default().lines().filter(|it| !it.is_empty()) {
            let (line, parts) = (line.to_owned(), line.split_once('='));
            let (name, value) = parts.ok_or_else(|| {
                error!(ERR_INFO_VALUE, "env has {line:?}, which is not NAME=VALUE")
            })?;
            program = program.env(name, value);
        }
        Ok(value("wdir").map(PathBuf::from).into_iter().fold(program, Program::directory))
    }
}

/// The largest number up to `most` in `a`, `a:b` or `a:b:step`, or `None` if the text is none of those.
fn largest_in(triplet: &str, most: i64) -> Option<Option<i64>> {
    let numbers: Option<Vec<i64>> =
        triplet.split(':').map(|it| it.trim().parse::<i32>().ok().map(i64::from)).collect();
    let (first, last, step) = match numbers?[..] {
        [only] => (only, only, 1),
        [first, last] => (first, last, 1),
        [first, last, step] if step != 0 => (first, last, step),
        _ => return None,
    };
    let (low, high) = if step > 0 { (first, last) } else { (last, first) };
    let top = high.min(most);
    Some(Some(top - (top - first).rem_euclid(step)).filter(|largest| *largest >= low))
}

fn spawn<'call>(
    commands: impl FnOnce() -> Result<Vec<Command<'call>>>,
    (comm, root): (&Comm, i32),
    new: NewComm,
    codes: Slots<Code>,
) -> Result {
    // For each command, how many ranks were asked for, and how many of them are to start.
    let (root, mut counts) = (checked_root(comm, root)?, Vec::new());
    let start = || {
        let (commands, mut programs) = (commands()?, Vec::new());
        let ranks: Vec<_> = commands.iter().map(Command::ranks).collect::<Result<_>>()?;
        counts =
            iter::zip(&commands, &ranks).map(|(it, ranks)| [it.maxprocs as u32, *ranks]).collect();
        for (command, ranks) in iter::zip(&commands, ranks) {
            programs.push(command.program(ranks)?);
        }
        Ok(process().spawn(&programs, time_limit(commands[0].info)?)?)
    };
    let outcome = meet((comm, root), ConnectClass::Spawn, start, new);
    let mut length = counts.len();
    runtime().broadcast(&comm.core, root, slice::from_mut(&mut length))?;
    counts.resize(length, [0; 2]);
    runtime().broadcast(&comm.core, root, &mut counts)?;
    // The array may be MPI_ERRCODES_IGNORE.
    if let Ok(slots) = codes.each(counts.iter().map(|[asked, _]| *asked as usize).sum()) {
        let started =
            counts.iter().flat_map(|&[asked, ranks]| (0..asked).map(move |it| it < ranks));
        for (slot, has_started) in slots.zip(started) {
            slot.set(if has_started && outcome.is_ok() { Code::SUCCESS } else { ERR_SPAWN.into() });
        }
    }
    outcome
}

pub fn comm_spawn(
    name: Result<&CStr>,
    arguments: *mut *mut u8,
    maxprocs: i32,
    info: Lookup<Info>,
    root: i32,
    comm: &Comm,
    new: NewComm,
    codes: Slots<Code>,
) -> Result {
    let command = || Ok(vec![Command { name: name?, arguments, maxprocs, info: info.optional()? }]);
    spawn(command, (comm, root), new, codes)
}

pub fn comm_spawn_multiple(
    count: i32,
    names: List<*mut u8>,
    arguments: List<*mut *mut u8>,
    maxprocs: List<i32>,
    infos: Slots<InfoHandle>,
    root: i32,
    comm: &Comm,
    new: NewComm,
    codes: Slots<Code>,
) -> Result {
    let commands = || {
        ensure!(count > 0, ERR_ARG, "count is {count}, and must be at least 1");
        let (count, mut commands) = (count as usize, Vec::new());
        // The array may be MPI_ARGVS_NULL.
        let (names, arguments) = (names.read(count)?, arguments.read(count).unwrap_or_default());
        for (index, (&maxprocs, info)) in
            iter::zip(maxprocs.read(count)?, infos.read(count)?).enumerate()
        {
            // SAFETY: these are arguments of the call.
            let (name, info) = unsafe {
                (
                    Argument::accept(names[index].cast_const(), "a command in array_of_commands")?,
                    Argument::accept(info, "an info in array_of_info")?,
                )
            };
            let arguments = arguments.get(index).copied().unwrap_or_default();
            commands.push(Command { name, arguments, maxprocs, info });
        }
        Ok(commands)
    };
    spawn(commands, (comm, root), new, codes)
}

#[cfg(test)]
mod tests {
    use super::largest_in;

    #[test]
    fn a_soft_limit_gives_the_largest_number_that_it_lists() {
        for (first, last, most) in (0..1000).map(|n| (n % 10 - 1, n / 10 % 10, n / 100)) {
            for step in [-3, -2, -1, 1, 2, 3] {
                let listed = (0..12).map(|n| first + n * step).filter(|it| (last - it) * step >= 0);
                let expected = listed.filter(|it| *it <= most).max();
                assert_eq!(largest_in(&format!("{first}: {last}:{step}"), most), Some(expected));
            }
        }
        assert_eq!(
            ["4", "2:9", "", "1:2:0", "a"].map(|it| largest_in(it, 5)),
            [Some(Some(4)), Some(Some(5)), None, None, None]
        );
    }
}
