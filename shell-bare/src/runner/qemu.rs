//! Booting an image in QEMU.

use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::{Arguments, Result};
use crate::EXIT_PORT;

pub(super) const PROGRAM: &str = "qemu-system-x86_64";

/// Shows the serial port until the machine ends, and gives the image's status.
pub(super) fn boot(arguments: &Arguments, image: &Path, line: &str) -> Result<i32> {
    let failed = |error: io::Error| format!("cannot run {PROGRAM}: {error}");
    let mut qemu = command(arguments, image, line).spawn().map_err(failed)?;
    let serial = BufReader::new(qemu.stdout.take().expect("it is piped"));
    let (ended, end) = mpsc::channel();
    thread::spawn(move || {
        ended.send(serial.split(b'\n').try_for_each(|line| {
            let (line, mut out) = (line?, io::stdout().lock());
            out.write_all(line.strip_suffix(b"\r").unwrap_or(&line)).and_then(|()| writeln!(out))
        }))
    });
    let seconds = arguments.timeout;
    let shown = match end.recv_timeout(Duration::from_secs(seconds.into())) {
        Ok(shown) => shown.map_err(|error| format!("cannot show the serial port: {error}")),
        Err(_) => Err(format!("the machine was still running after {seconds} s: see --timeout")),
    };
    if shown.is_err() {
        qemu.kill().map_err(failed)?;
    }
    let status = qemu.wait().map_err(failed)?;
    // The exit device makes the status twice the value that was written to it, and one more.
    shown.and(match status.code() {
        Some(code @ 3..) if code % 2 == 1 => Ok(code / 2 - 1),
        Some(0) => Err("the machine was reset or switched off before the job ended".into()),
        _ => Err(format!("{PROGRAM} failed ({status})")),
    })
}

fn command(arguments: &Arguments, image: &Path, line: &str) -> Command {
    let Arguments { cores, cpu, accel, .. } = arguments;
    let memory = arguments.memory.unwrap_or(256 + 16 * u64::from(cores.get()));
    let mut qemu = Command::new(PROGRAM);
    qemu.args(["-accel", accel, "-cpu", &format!("{cpu},check=off")])
        .args(["-smp", &cores.to_string(), "-m", &format!("{memory}M")])
        .args(["-nic", "none", "-nodefaults", "-display", "none", "-serial", "stdio", "-no-reboot"])
        .args(["-device", &format!("isa-debug-exit,iobase={EXIT_PORT:#x},iosize=1")])
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    if arguments.grub {
        qemu.arg("-cdrom").arg(image);
    } else {
        // QEMU puts this path on the command line, where a space or `=` in it would be misread.
        qemu.current_dir(image.parent().expect("Cargo gives an absolute path"))
            .arg("-kernel")
            .arg(image.file_name().expect("it is a file"))
            .args(["-append", line]);
    }
    qemu.args(&arguments.qemu);
    qemu
}
