//! The command's standard output and error, either of which may be impossible to write.
//!
//! The standard library's `println!` and `eprintln!` panic then. The macros here take their place
//! in every module that is declared after this one.

use std::io::{self, Write};
use std::{fmt, process};

/// Ends the command with a message if the line cannot be written.
macro_rules! println {
    () => { $crate::output::print_line(format_args!("")) };
    ($($text:tt)+) => { $crate::output::print_line(format_args!($($text)+)) };
}

/// A message that cannot be written is lost, and the exit status stays what it would have been.
macro_rules! eprintln {
    ($($text:tt)*) => {{
        use ::std::io::Write as _;
        let _ = writeln!(::std::io::stderr(), $($text)*);
    }};
}

pub(crate) fn print_line(line: fmt::Arguments) {
    if let Err(error) = writeln!(Stdout, "{line}") {
        eprintln!("rondo: {error}");
        process::exit(1);
    }
}

/// Standard output, with errors that name it.
pub(crate) struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        io::stdout().write(bytes).map_err(name_stdout)
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush().map_err(name_stdout)
    }
}

pub(crate) fn name_stdout(error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
}
