//! The file of `-configfile` and `--app`: a command line with a line in place of each colon.

use std::ffi::OsString;
use std::fs;
use std::path::Path;

use crate::Result;

/// The words for each program, with the number of the line on which they begin.
pub(super) fn read(file: &Path) -> Result<Vec<(usize, Vec<OsString>)>> {
    let text = fs::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let text = text.replace('\u{a0}', " ");
    let (mut parts, mut lines) = (Vec::new(), (1..).zip(text.lines().map(str::trim)));
    while let Some((number, line)) = lines.find(|(_, line)| !line.starts_with('#')) {
        let mut line = line.to_owned();
        while line.ends_with('\\') {
            line = format!("{line}\n{}", lines.next().unwrap_or_default().1);
        }
        let words = shlex::split(&line).ok_or(format!("line {number}: a quote is not closed"))?;
        let between_colons = words.split(|word| word == ":").filter(|words| !words.is_empty());
        parts.extend(between_colons.map(|words| (number, words.iter().map(Into::into).collect())));
    }
    Ok(parts)
}
