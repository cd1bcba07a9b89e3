//! Passes on the ranks' output with a label on each line, or captures it.
//!
//! It has a thread of its own, so that a slow reader never delays the end of a job.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::job::os::poller::Poller;
use crate::job::os::stream;

/// How long the start of a line is held back for the rest. After that it may be a prompt.
const PATIENCE: Duration = Duration::from_millis(50);
/// What a pipe holds, so that one read empties it.
const CHUNK: usize = 64 << 10;

pub(super) struct OutputRelay {
    streams: mpsc::Sender<RelayedPipe>,
    /// A byte announces a stream, and closing it announces the end of the job.
    bell: PipeWriter,
    thread: JoinHandle<io::Result<Relayed>>,
}

/// What became of the output.
#[derive(Default)]
pub(super) struct Relayed {
    pub captured: Vec<u8>,
    /// Why some of it could not be written. A reader that stopped reading does not count.
    pub lost: Option<String>,
}

impl OutputRelay {
    pub fn start(capture: bool) -> io::Result<Self> {
        let ((streams, arrivals), (rung, bell)) = (mpsc::channel(), io::pipe()?);
        let sink = Sink { captured: capture.then(Vec::new), unfinished: None, lost: None };
        let thread = thread::Builder::new().spawn(move || relay(rung, &arrivals, sink))?;
        Ok(Self { streams, bell, thread })
    }

    /// The standard output and error for another rank.
    pub fn add(&mut self, label: &str) -> io::Result<[OwnedFd; 2]> {
        let mut open = |is_error| -> io::Result<_> {
            let ((pipe, inlet), label) = (io::pipe()?, label.into());
            let _ = self.streams.send(RelayedPipe {
                pipe: Some(pipe),
                is_error,
                label,
                held: Vec::new(),
            });
            self.bell.write_all(&[0])?;
            Ok(inlet.into())
        };
        Ok([open(false)?, open(true)?])
    }

    /// Passes on what is left in the pipes.
    pub fn finish(self) -> io::Result<Relayed> {
        drop(self.bell);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

struct RelayedPipe {
    pipe: Option<PipeReader>,
    is_error: bool,
    label: String,
    /// What has been read and not yet passed on.
    held: Vec<u8>,
}

impl RelayedPipe {
    /// Reads once, and returns how many of the held bytes are ready to be passed on.
    fn read(&mut self, chunk: &mut [u8]) -> usize {
        match self.pipe.as_mut().map(|pipe| pipe.read(chunk)) {
            Some(Ok(count @ 1..)) => self.held.extend(&chunk[..count]),
            _ => self.pipe = None,
        }
        match self.held.iter().rposition(|byte| *byte == b'\n') {
            _ if self.pipe.is_none() => self.held.len(),
            Some(last) => last + 1,
            None if self.held.len() >= CHUNK => self.held.len(),
            None => 0,
        }
    }
}

struct Sink {
    captured: Option<Vec<u8>>,
    /// The stream whose last line has no ending yet, and whether it is standard error.
    unfinished: Option<(usize, bool)>,
    lost: Option<String>,
}

impl Sink {
    fn pass(&mut self, index: usize, stream: &mut RelayedPipe, bytes: usize) {
        if bytes == 0 {
            return;
        }
        if let Some((_, is_error)) = self.unfinished.take_if(|(owner, _)| *owner != index) {
            let _ = self.write(is_error, b"\n");
        }
        let mut text = Vec::new();
        for line in stream.held[..bytes].split_inclusive(|byte| *byte == b'\n') {
            if self.unfinished.is_none() {
                text.extend(stream.label.as_bytes());
            }
            text.extend(line);
            self.unfinished = (!line.ends_with(b"\n")).then_some((index, stream.is_error));
        }
        stream.held.drain(..bytes);
        if self.write(stream.is_error, &text).is_err() {
            // The rank then meets a closed pipe, as it would without the relay.
            stream.pipe = None;
        }
    }

    fn write(&mut self, is_error: bool, text: &[u8]) -> io::Result<()> {
        let (written, name) = match &mut self.captured {
            Some(captured) => return captured.write_all(text),
            None if is_error => (stream::write_all(io::stderr().lock(), text), "standard error"),
            None => (stream::write_all(io::stdout().lock(), text), "standard output"),
        };
        written.inspect_err(|error| {
            if error.kind() != io::ErrorKind::BrokenPipe && self.lost.is_none() {
                self.lost = Some(format!("cannot write the ranks' output to {name}: {error}"));
            }
        })
    }
}

fn relay(
    mut bell: PipeReader,
    arrivals: &mpsc::Receiver<RelayedPipe>,
    mut sink: Sink,
) -> io::Result<Relayed> {
    let mut poller = Poller::new()?;
    poller.add(&bell, None)?;
    let (mut streams, mut chunk) = (Vec::<RelayedPipe>::new(), vec![0; CHUNK]);
    let (mut due, mut last_turns) = (None::<Instant>, None::<usize>);
    while last_turns != Some(0) {
        for token in poller.wait(last_turns.map(|_| Instant::now()).or(due))? {
            if let Some(index) = token {
                let stream: &mut RelayedPipe = &mut streams[index];
                let ready = stream.read(&mut chunk);
                sink.pass(index, stream, ready);
                due = due.or((!stream.held.is_empty()).then(|| Instant::now() + PATIENCE));
            } else if bell.read(&mut chunk)? > 0 {
                for stream in arrivals.try_iter() {
                    stream
                        .pipe
                        .iter()
                        .try_for_each(|pipe| poller.add(pipe, Some(streams.len())))?;
                    streams.push(stream);
                }
            } else {
                // Enough to empty every pipe, without waiting for a daemon that holds one open.
                last_turns = last_turns.or(Some(streams.len() / 64 + 2));
            }
        }
        last_turns = last_turns.map(|turns| turns - 1);
        if due.take_if(|due| *due <= Instant::now()).is_some() || last_turns == Some(0) {
            for (index, stream) in streams.iter_mut().enumerate() {
                sink.pass(index, stream, stream.held.len());
            }
        }
    }
    Ok(Relayed { captured: sink.captured.unwrap_or_default(), lost: sink.lost })
}
