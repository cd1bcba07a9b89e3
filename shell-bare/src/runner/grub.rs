//! A disc that boots the image through GRUB, from a CD drive or a USB stick.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use super::Result;

pub(super) const PROGRAM: &str = "grub-mkrescue";
pub(super) const PACKAGES: &str = "grub-common grub-pc-bin xorriso";

/// Writes the disc beside the image. `line` is the command line, quoted for GRUB.
pub(super) fn disc(image: &Path, line: &str) -> Result<PathBuf> {
    let disc = image.with_extension("iso");
    let make = || {
        let root = tempfile::tempdir()?;
        fs::create_dir_all(root.path().join("boot/grub"))?;
        fs::copy(image, root.path().join("boot/image"))?;
        let script = format!("multiboot /boot/image {line}\nboot\n");
        fs::write(root.path().join("boot/grub/grub.cfg"), script)?;
        let mut command = Command::new(PROGRAM);
        let output =
            command.args(["--locales=", "--fonts=", "-o"]).args([&disc, root.path()]).output()?;
        let complaint = io::Error::other(String::from_utf8_lossy(&output.stderr).trim_end());
        output.status.success().then_some(()).ok_or(complaint)
    };
    make().map_err(|error| format!("cannot make the disc, which needs {PACKAGES}: {error}"))?;
    Ok(disc)
}
