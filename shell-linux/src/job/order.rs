//! A rank's order to its launcher, to start another job.
//!
//! It has a connection of its own. The rank sends one line, and later one byte once the new job has
//! called at its port. Until then a failure of that job is the spawn's alone: the launcher ends it, and
//! answers with a sentence. If the rank hangs up instead, the launcher only ends it.

use std::ffi::CString;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use rondo_core::pmi::Message;

use super::os::child::Image;
use super::os::socket;

/// The most bytes in an order.
pub(super) const MOST_BYTES: usize = 16 << 20;

/// The rank's end.
pub(crate) struct Order(UnixStream);

impl Order {
    /// Asks the launcher that listens under `name` for so many ranks of each image.
    pub(super) fn place(name: &str, programs: &[(u32, Image)]) -> io::Result<Self> {
        let list = |texts: &[CString]| {
            hex::encode(
                texts.iter().flat_map(|text| text.as_bytes_with_nul()).copied().collect::<Vec<_>>(),
            )
        };
        let mut line = String::from("cmd=spawn");
        for (index, (ranks, Image { file, arguments, environment, directory })) in
            programs.iter().enumerate()
        {
            let lists = [std::slice::from_ref(file), arguments, environment, directory.as_slice()];
            line += &format!(" program{index}={ranks},{}", lists.map(list).join(","));
        }
        if line.len() > MOST_BYTES {
            return Err(io::Error::other("the arguments and environments are longer than 8 MiB"));
        }
        let stream = socket::connect(name)?;
        socket::send(&stream, (line + "\n").as_bytes()).and(Ok(Self(stream)))
    }

    /// From now on, the new job is part of the launcher's like any other.
    pub(crate) fn confirm(self) {
        // A launcher that is gone needs no telling.
        let _ = socket::send(&self.0, b"+");
    }

    /// Why the job has not started. It is there once this can be read.
    pub(crate) fn failure(mut self) -> String {
        let mut sentence = String::new();
        let _ = self.0.read_to_string(&mut sentence);
        if sentence.is_empty() {
            "the launcher has refused, or is ending the job".into()
        } else {
            sentence
        }
    }
}

impl AsFd for Order {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// What an order asks for.
pub(super) fn parse(order: Message) -> Option<Vec<(u32, Image)>> {
    let program = |text: &str| {
        let mut fields = text.split(',');
        let ranks = fields.next()?.parse().ok()?;
        let mut list = || {
            let bytes = hex::decode(fields.next()?).ok()?;
            let texts = bytes.split_inclusive(|byte| *byte == 0);
            texts
                .map(|text| CString::from_vec_with_nul(text.into()).ok())
                .collect::<Option<Vec<_>>>()
        };
        let (file, arguments, environment, directory) =
            (list()?.pop()?, list()?, list()?, list()?.pop());
        Some((ranks, Image { file, arguments, environment, directory }))
    };
    (0..).map_while(|index| order.get(&format!("program{index}"))).map(program).collect()
}
