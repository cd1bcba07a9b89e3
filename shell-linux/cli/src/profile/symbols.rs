//! Turns the return addresses that the ranks have stored into places in the program.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use object::{Object as _, ObjectSymbol, ReadCache, SymbolKind};
use rondo::profile::stored::{Location, Object, Rank};

/// Gives a location to each site that has none. Says which files could not be used, and why.
pub(super) fn locate(ranks: &mut [Rank]) -> Vec<String> {
    let (mut readers, mut notes) = (BTreeMap::new(), BTreeSet::new());
    for Rank { objects, sites, .. } in ranks {
        for site in sites.iter_mut().filter(|site| site.location.is_none()) {
            let mut frames = Vec::new();
            for &(object, address) in &site.frames {
                let object = &objects[object as usize];
                let (reader, known) = readers.entry(object.clone()).or_insert_with(|| {
                    let reader = Reader::open(object).map_err(|why| {
                        notes.insert(format!("{} has addresses for names: {why}", object.path))
                    });
                    (reader.ok(), BTreeMap::new())
                });
                let found = known.entry(address).or_insert_with(|| find(object, reader, address));
                frames.extend(found.iter().cloned());
            }
            site.location = first_of_program(&frames).cloned();
        }
    }
    notes.into_iter().collect()
}

/// The functions at a return address, from the innermost of those that are inlined there.
fn find(object: &Object, reader: &Option<Reader>, address: u64) -> Vec<Location> {
    let name = Path::new(&object.path).file_name().unwrap_or_default().to_string_lossy();
    let bare = Location { object: name.into(), offset: Some(address), ..Location::default() };
    let Some(reader) = reader else { return vec![bare] };
    // The call is the instruction before, which may be another line's, or another function's.
    let call = address.saturating_sub(1);
    let by_symbol = match reader.symbol(call) {
        Some((start, name)) => {
            let function = Some(plain(&addr2line::demangle_auto(name.into(), None)));
            Location { function, offset: Some(address - start), ..bare }
        }
        None => bare,
    };
    let mut lines = reader.lines(call, &by_symbol);
    if let ([only], Some((start, _))) = (&mut lines[..], reader.symbol(call)) {
        reader.mend_fortran(only, start, address);
    }
    lines.extend(lines.is_empty().then_some(by_symbol));
    lines
}

/// In a Rust program, the innermost frames are Rondo's own and those of the standard library.
fn first_of_program(frames: &[Location]) -> Option<&Location> {
    const CRATES: [&str; 5] = ["rondo::", "rondo_core::", "core::", "alloc::", "std::"];
    // Debug information may have no paths in its names, but the innermost file shows where Rondo's source was.
    let innermost = frames.first()?.file.as_deref();
    let source = innermost.and_then(|file| file.strip_suffix("core/src/runtime/mod.rs"));
    let is_own = |frame: &&Location| {
        let name = frame.function.as_deref().unwrap_or_default().trim_start_matches('<');
        let file = frame.file.as_deref().unwrap_or_default();
        let within = source.and_then(|source| file.strip_prefix(source)).unwrap_or_default();
        CRATES.iter().any(|own| name.starts_with(own))
            || name.contains(" as rondo")
            || ["core/src/", "shell-linux/src/"].iter().any(|own| within.starts_with(own))
            || file.starts_with("/rustc/")
    };
    frames.iter().find(|frame| !is_own(frame)).or(frames.last())
}

/// A function's name without the parameters that C++ has in it.
fn plain(name: &str) -> String {
    let mut depth = 0;
    let opens = |(_, letter): &(usize, char)| {
        depth += i32::from(*letter == ')') - i32::from(*letter == '(');
        depth == 0
    };
    let bare = name.strip_suffix(" const").unwrap_or(name);
    let start = bare.char_indices().rev().find(opens).filter(|_| bare.ends_with(')'));
    start.map_or(name, |(at, _)| &bare[..at]).to_owned()
}

struct Reader {
    /// The start, the end and the name of each function, in order.
    symbols: Vec<(u64, u64, String)>,
    debug: Option<Loader>,
}

impl Reader {
    fn open(object: &Object) -> crate::Result<Self> {
        let path = Path::new(&object.path);
        let (mut symbols, places) = Self::tables(path)?;
        if Object::at(path) != *object {
            return Err("it has changed since the run".into());
        }
        let separate = places.into_iter().find(|place| place.is_file() && place != path);
        if let Some(Ok((more, _))) = separate.as_deref().map(Self::tables) {
            symbols.extend(more);
        }
        symbols.sort();
        Ok(Self { symbols, debug: Loader::new(separate.as_deref().unwrap_or(path)).ok() })
    }

    /// A file's functions, and where gdb would look for its separate debug information.
    #[allow(clippy::type_complexity)]
    fn tables(path: &Path) -> crate::Result<(Vec<(u64, u64, String)>, Vec<PathBuf>)> {
        let bytes = ReadCache::new(File::open(path)?);
        let file = object::read::elf::ElfFile64::<object::Endianness, _>::parse(&bytes)?;
        let functions = file.symbols().chain(file.dynamic_symbols());
        let functions = functions.filter(|it| it.kind() == SymbolKind::Text).filter_map(|it| {
            Some((it.address(), it.address().checked_add(it.size())?, it.name().ok()?.to_owned()))
        });
        let mut places = Vec::new();
        if let Some([first, rest @ ..]) = file.build_id()? {
            places.push(
                format!("/usr/lib/debug/.build-id/{first:02x}/{}.debug", hex::encode(rest)).into(),
            );
        }
        if let Some((name, _)) = file.gnu_debuglink()? {
            places.push(path.with_file_name(&*String::from_utf8_lossy(name)));
        }
        Ok((functions.filter(|(start, end, _)| start < end).collect(), places))
    }

    /// A stripped file has only its exported functions, so the nearest of those may be the wrong one.
    fn symbol(&self, address: u64) -> Option<(u64, &str)> {
        let after = self.symbols.partition_point(|(start, ..)| *start <= address);
        let (start, end, name) = self.symbols[..after].last()?;
        (address < *end).then_some((*start, name))
    }

    fn lines(&self, address: u64, by_symbol: &Location) -> Vec<Location> {
        let mut lines = Vec::new();
        let mut frames = self.debug.as_ref().and_then(|debug| debug.find_frames(address).ok());
        while let Some(Ok(Some(frame))) = frames.as_mut().map(|frames| frames.next()) {
            let function = frame.function.and_then(|it| Some(plain(&it.demangle().ok()?)));
            let (file, line) = frame.location.map_or((None, None), |it| (it.file, it.line));
            lines.push(Location {
                object: by_symbol.object.clone(),
                function: function.or_else(|| by_symbol.function.clone()),
                file: file.map(str::to_owned),
                line,
                after_line: None,
                offset: by_symbol.offset.filter(|_| line.is_none()),
            });
        }
        lines
    }

    /// gfortran gives a call of a generic name, as in `mpi_f08`, the line at which its caller begins. That would
    /// make one site of them all.
    fn mend_fortran(&self, location: &mut Location, start: u64, address: u64) -> Option<()> {
        let extension = Path::new(location.file.as_ref()?).extension()?.to_str()?;
        let rows = self.debug.as_ref().filter(|_| extension.starts_with(['f', 'F']))?;
        let mut lines = rows.find_location_range(start, address).ok()?.filter_map(|row| row.2.line);
        let first = lines.next().filter(|first| location.line == Some(*first))?;
        location.after_line = lines.filter(|line| *line != first).last().or(Some(first));
        (location.line, location.offset) = (None, Some(address - start));
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caller_is_the_first_frame_that_is_neither_rondo_nor_rusts_library() {
        let frame = |(function, file): (&str, &str)| Location {
            function: Some(function.into()),
            file: Some(file.to_owned()).filter(|file| !file.is_empty()),
            ..Location::default()
        };
        let with_lines = [
            ("as_call<Linux>", "/deps/rondo/core/src/runtime/mod.rs"),
            ("recv_vec<u8>", "/deps/rondo/shell-linux/src/world/mod.rs"),
            ("call_once", "/rustc/5980/library/core/src/ops/function.rs"),
            ("step", "/home/app/core/src/step.rs"),
            ("main", "/home/app/src/main.rs"),
        ];
        assert_eq!(first_of_program(&with_lines.map(frame)), Some(&frame(with_lines[3])));
        let symbols = [
            "<T as rondo_core::Collectives>::scan",
            "<rondo::World>::wait",
            "rondo_app::step",
            "main",
        ];
        let symbols = symbols.map(|function| frame((function, "")));
        assert_eq!(first_of_program(&symbols), Some(&symbols[2]));
    }

    #[test]
    fn a_name_loses_only_its_parameters() {
        for (name, expected) in [
            ("Comm::forward(int, void (*)(int)) const", "Comm::forward"),
            (
                "(anonymous namespace)::Halo::operator()(double)",
                "(anonymous namespace)::Halo::operator()",
            ),
            ("heat::main::{{closure}}", "heat::main::{{closure}}"),
        ] {
            assert_eq!(plain(name), expected);
        }
    }
}
