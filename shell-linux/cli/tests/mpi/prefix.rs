//! `rondo prefix`, and how a program that was linked elsewhere comes to load Rondo.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rondo_abi::table::chapters;
use tempfile::TempDir;

use crate::harness::{RONDO, SOURCES, command, fails, output, prefix, succeeds};

/// Builds `text` in `directory` with the system's compiler.
fn build(directory: &TempDir, output: &str, text: &str, flags: &[&str]) -> PathBuf {
    fs::write(directory.path().join("source.c"), text).unwrap();
    let mut cc = command("cc");
    cc.current_dir(directory).arg("-I").arg(prefix().join("include")).args(["-I", SOURCES]);
    succeeds(cc.args(["source.c", "-L.", "-Wl,--no-as-needed", "-o", output]).args(flags));
    directory.path().join(output)
}

const SHOW_LIBRARY: &str = "#include <mpi.h>\n#include <stdio.h>\nint main(void) { \
    static char text[MPI_MAX_LIBRARY_VERSION_STRING]; int length; \
    MPI_Get_library_version(text, &length); return puts(text) < 0; }";

/// A program that is linked with a stand-in for another MPI, and prints which library it got.
fn linked_with(directory: &TempDir, soname: &str, tags: &str) -> PathBuf {
    let other = "int MPI_Get_library_version(char *text, int *length) { *text = '?'; return 0; }";
    build(directory, soname, other, &["-shared", "-fPIC", &format!("-Wl,-soname,{soname}")]);
    let path = format!("-Wl,{tags},-rpath,{}", directory.path().display());
    build(directory, "program", SHOW_LIBRARY, &[&format!("-l:{soname}"), &path])
}

#[test]
fn a_program_built_for_mpich_gets_rondo() {
    for soname in ["libmpi.so.12", "libmpich.so.12"] {
        for tags in ["--enable-new-dtags", "--disable-new-dtags"] {
            let directory = TempDir::new().unwrap();
            let program = linked_with(&directory, soname, tags);
            assert_eq!(succeeds(&mut command(&program)), "?\n");
            for wrapper in [&[][..], &["sh", "-c"]] {
                let library = succeeds(command(RONDO).arg("run").args(wrapper).arg(&program));
                assert!(library.starts_with("Rondo "), "{soname} {tags} {wrapper:?}: {library}");
            }
        }
    }
}

#[test]
fn a_program_built_for_open_mpi_is_refused() {
    let directory = TempDir::new().unwrap();
    let program = linked_with(&directory, "libmpi.so.40", "--enable-new-dtags");
    let output = output(command(RONDO).args(["run", "-n", "2"]).arg(&program));
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(String::from_utf8_lossy(&output.stderr).contains("built against Open MPI"));

    // Behind a script, the library itself has to notice.
    let other = "int ompi_mpi_comm_world; int MPI_Init(void) { return 0; }";
    build(&directory, "libmpi.so.40", other, &["-shared", "-fPIC"]);
    let text = "#include <mpi.h>\nint main(void) { return MPI_Init(0, 0); }";
    let program = build(&directory, "program", text, &["-l:libmpi.so.40", "-Wl,-rpath,$ORIGIN"]);
    let message = fails(command(RONDO).args(["run", "sh", "-c"]).arg(program), 15);
    assert!(message.contains("built against Open MPI"), "{message}");
}

#[test]
fn a_linked_profiling_library_stays_in_front() {
    let directory = TempDir::new().unwrap();
    let tool = "#include <mpi.h>\nint MPI_Get_library_version(char *text, int *length) { \
                *text = '+'; return PMPI_Get_library_version(text + 1, length); }";
    build(&directory, "libtool.so", tool, &["-shared", "-fPIC"]);
    let library = format!("-L{}/lib", prefix().display());
    let flags = ["-ltool", &library, "-lmpi", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"];
    let program = build(&directory, "program", SHOW_LIBRARY, &flags);
    assert!(succeeds(command(RONDO).arg("run").arg(program)).starts_with("+Rondo "));
}

#[test]
fn every_declared_function_is_exported() {
    let header = fs::read_to_string(prefix().join("include/mpi.h")).unwrap();
    let prototypes = header.lines().filter(|line| line.ends_with(");") && !line.starts_with(' '));
    let names = prototypes.filter_map(|line| line.split([' ', '(']).nth(1));
    let names: Vec<_> = names.filter(|name| name.contains("MPI")).collect();
    assert!(names.len() > 1400 && names.contains(&"PMPI_Ialltoallw_c"));
    let text = format!("#include <mpi.h>\nvoid *all[] = {{{}}}; int main() {{}}", names.join(","));
    let library = format!("-L{}/lib", prefix().display());
    build(&TempDir::new().unwrap(), "program", &text, &[&library, "-lmpi"]);
}

/// Run with `UPDATE_DOCS=1` to rewrite the page.
#[test]
fn the_coverage_page_is_current() {
    let mut page = String::from(
        "# C functions\n\nThis page is made from the table of exports. `MPI_` is left off the \
         names, and each has\nits `PMPI_` twin; † marks those with a large-count twin, `_c`. An \
         unsupported function\nraises `MPI_ERR_UNSUPPORTED_OPERATION`. [The C library](mpi.md) \
         has the rest.\n",
    );
    for chapter in chapters() {
        page += &format!("\n## {}\n", chapter.title);
        for (label, supported) in [("Supported", true), ("Not supported", false)] {
            let functions = chapter.functions.iter();
            let names: Vec<_> = functions
                .filter(|it| !it.is_private() && it.module.is_some() == supported)
                .map(|it| {
                    let mark = if it.twins().len() > 1 { "†" } else { "" };
                    format!("`{}`{mark}", it.name.trim_start_matches("MPI_"))
                })
                .collect();
            if !names.is_empty() {
                let lines: Vec<_> = names.chunks(4).map(|line| line.join(", ")).collect();
                page += &format!("\n**{label}:**\n{}\n", lines.join(",\n"));
            }
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/mpi-functions.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}

#[test]
fn the_wrappers_show_their_commands() {
    let show = |wrapper: &str, arguments: &[&str]| {
        let mut wrapper = command(prefix().join("bin").join(wrapper));
        let line = succeeds(wrapper.env("MPICH_CC", "ccache gcc").args(arguments));
        line.replace(prefix().to_str().unwrap(), "P")
    };
    let link = "-LP/lib -Wl,-rpath,P/lib -Wl,--enable-new-dtags -lmpi\n";
    assert_eq!(show("mpicc", &["-show"]), format!("ccache gcc -IP/include {link}"));
    assert_eq!(show("mpicc", &["--showme:link"]), link);
    assert_eq!(
        show("mpicxx", &["-cxx=clang++", "-c", "my $file.cc", "-show"]),
        "clang++ -IP/include -c \"my \\$file.cc\"\n"
    );
}

fn prefix_with_home(home: &Path, temporary: &Path) -> std::process::Command {
    let mut rondo = command(RONDO);
    rondo.arg("prefix").env_remove("XDG_CACHE_HOME").env_remove("XDG_RUNTIME_DIR");
    rondo.env("HOME", home).env("TMPDIR", temporary);
    rondo
}

#[test]
fn an_unfit_home_is_passed_over() {
    let scratch = TempDir::new().unwrap();
    let root = scratch.path().canonicalize().unwrap();
    let [fit, open, linked, file] = ["fit", "open", "linked", "file"].map(|name| root.join(name));
    fs::create_dir_all(open.join(".cache/rondo")).unwrap();
    fs::set_permissions(open.join(".cache"), Permissions::from_mode(0o777)).unwrap();
    symlink(&open, &linked).unwrap();
    // Nothing can be made below a file, even by root: it stands for a read-only home.
    fs::write(&file, "").unwrap();

    let unpacked =
        |home: &Path| PathBuf::from(succeeds(&mut prefix_with_home(home, &root)).trim_end());
    assert!(unpacked(&fit).starts_with(fit.join(".cache/rondo")));
    for home in [open, linked, file, root.join("with space")] {
        let prefix = unpacked(&home);
        assert_eq!(prefix.ancestors().nth(2), Some(&*root), "{home:?}");
        assert_eq!(prefix.parent().unwrap().metadata().unwrap().permissions().mode() & 0o77, 0);
    }
}

#[test]
fn unpacking_survives_races_and_cleaners() {
    let home = TempDir::new().unwrap();
    let ask = || succeeds(&mut prefix_with_home(home.path(), home.path()));
    let answers =
        std::thread::scope(|scope| [(); 6].map(|()| scope.spawn(ask)).map(|it| it.join().unwrap()));
    assert!(answers.iter().all(|answer| *answer == answers[0]));
    assert_eq!(fs::read_dir(home.path().join(".cache/rondo")).unwrap().count(), 1);

    let prefix = Path::new(answers[0].trim_end());
    fs::remove_file(prefix.join("lib/libmpi.so.12")).unwrap();
    assert_eq!(ask(), answers[0]);
    assert!(prefix.join("lib/libmpi.so").exists());
}
