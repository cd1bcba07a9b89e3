//! Counting by single-stepping a whole program from outside, with ptrace.
//!
//! A request fails only if its thread has just been killed, which the next wait reports.

use std::collections::HashMap;
use std::mem::offset_of;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::{fs, io};

use iced_x86::Instruction;
use libc::{c_int, c_long, pid_t};

use super::decode::{self, StepCounts};

const RIP: usize = offset_of!(libc::user, regs.rip);
const BREAKPOINT: usize = offset_of!(libc::user, u_debugreg);
const BREAKPOINT_CONTROL: usize = BREAKPOINT + 7 * 8;

/// Runs `command`, and steps at most `limit` instructions of it and of all its threads and
/// children. The dynamic loader is not stepped.
pub(super) fn run(mut command: Command, limit: u64) -> io::Result<(ExitStatus, StepCounts)> {
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(|| match Tracee(0).request(libc::PTRACE_TRACEME, 0, 0) {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        })
    };
    let child = command.spawn()?.id() as pid_t;
    let mut tracer = Tracer { threads: HashMap::new(), tally: StepCounts::ZERO, limit };
    let mut ending = None;
    loop {
        let mut status = 0;
        // SAFETY: the call writes one integer.
        let id = unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) };
        if id < 0 {
            return Ok((ending.ok_or_else(io::Error::last_os_error)?, tracer.tally));
        } else if libc::WIFSTOPPED(status) {
            tracer.on_stop(Tracee(id), status, id == child);
        } else {
            tracer.threads.remove(&id);
            ending = ending.or((id == child).then_some(ExitStatus::from_raw(status)));
        }
    }
}

/// What a thread has been told to do.
#[derive(Clone, Copy, Default)]
struct StepCommand {
    /// The instruction to count when it arrives, with the value of its mask register.
    pending: Option<(Instruction, u64)>,
    /// Whether it runs to a breakpoint, or else one step.
    running: bool,
}

struct Tracer {
    threads: HashMap<pid_t, StepCommand>,
    tally: StepCounts,
    limit: u64,
}

impl Tracer {
    fn on_stop(&mut self, thread: Tracee, status: c_int, is_first: bool) {
        let (signal, event) = (libc::WSTOPSIG(status), status >> 16);
        let mut deliver = 0;
        let order = match self.threads.get(&thread.0).copied() {
            None if is_first => {
                use libc::*;
                let follow = PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
                let options = follow | PTRACE_O_TRACEEXEC | PTRACE_O_EXITKILL;
                thread.request(PTRACE_SETOPTIONS, 0, options as usize);
                thread.skip_loader()
            }
            None => self.next(thread),
            Some(_) if event == libc::PTRACE_EVENT_EXEC => thread.skip_loader(),
            Some(order) if event != 0 => order,
            Some(order) => match (signal, thread.signal_code()) {
                (libc::SIGTRAP, Some(libc::TRAP_TRACE | libc::TRAP_BRKPT | libc::TRAP_HWBKPT)) => {
                    if let Some((instruction, mask)) = order.pending {
                        self.tally.add(&instruction, |_| mask);
                    }
                    if order.running {
                        thread.request(libc::PTRACE_POKEUSER, BREAKPOINT_CONTROL, 0);
                    }
                    self.next(thread)
                }
                // It has entered a signal handler instead of taking the step.
                (libc::SIGTRAP, Some(libc::SIGTRAP)) => self.next(thread),
                (_, code) => {
                    deliver = if code.is_some() { signal } else { 0 };
                    order
                }
            },
        };
        self.threads.insert(thread.0, order);
        let how = if order.running { libc::PTRACE_CONT } else { libc::PTRACE_SINGLESTEP };
        thread.request(how, 0, deliver as usize);
    }

    fn next(&mut self, thread: Tracee) -> StepCommand {
        if self.tally.instructions >= self.limit {
            self.tally.gaps += 1;
            return StepCommand { pending: None, running: true };
        }
        let address = thread.request(libc::PTRACE_PEEKUSER, RIP, 0) as u64;
        let instruction = decode::instruction_at(address, |at, bytes| thread.read(at, bytes));
        let k = instruction.op_mask().number();
        let mask = if instruction.has_op_mask() { thread.mask(k) } else { 0 };
        let running = decode::repeats(&instruction) && thread.break_at(instruction.next_ip());
        StepCommand { pending: Some((instruction, mask)), running }
    }
}

/// A stopped thread that the caller traces.
#[derive(Clone, Copy)]
struct Tracee(pid_t);

impl Tracee {
    /// Makes a request that neither reads nor writes the caller's memory.
    fn request(self, request: libc::c_uint, address: usize, data: usize) -> c_long {
        // SAFETY: both arguments are plain numbers for such a request.
        unsafe { libc::ptrace(request, self.0, address, data) }
    }

    /// Reads whole aligned words, none of which reaches into another page.
    fn read(self, address: u64, into: &mut [u8]) {
        let words = (address as usize & !7..).step_by(8);
        let bytes = words.flat_map(|at| self.request(libc::PTRACE_PEEKTEXT, at, 0).to_ne_bytes());
        into.iter_mut().zip(bytes.skip(address as usize % 8)).for_each(|(to, byte)| *to = byte);
    }

    /// Why the signal was sent, unless this is a stop of the whole process.
    fn signal_code(self) -> Option<c_int> {
        // SAFETY: all zeros are a valid `siginfo_t`, and the request writes one.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            (libc::ptrace(libc::PTRACE_GETSIGINFO, self.0, 0, &mut info) == 0)
                .then_some(info.si_code)
        }
    }

    fn mask(self, k: usize) -> u64 {
        const NT_X86_XSTATE: usize = 0x202;
        let mut area = [0u64; 256];
        let mut vector =
            libc::iovec { iov_base: area.as_mut_ptr().cast(), iov_len: size_of_val(&area) };
        // SAFETY: the request writes at most `area`.
        unsafe { libc::ptrace(libc::PTRACE_GETREGSET, self.0, NT_X86_XSTATE, &mut vector) };
        decode::mask_in_xsave(k, |at| area[at / 8])
    }

    /// Sets a hardware breakpoint, which unlike one in the code no other thread can meet.
    fn break_at(self, address: u64) -> bool {
        self.request(libc::PTRACE_POKEUSER, BREAKPOINT, address as usize) == 0
            && self.request(libc::PTRACE_POKEUSER, BREAKPOINT_CONTROL, 1) == 0
    }

    fn skip_loader(self) -> StepCommand {
        let vector = fs::read(format!("/proc/{}/auxv", self.0)).unwrap_or_default();
        let mut pairs = vector.chunks_exact(16).map(bytemuck::pod_read_unaligned::<[u64; 2]>);
        let entry = pairs.find(|[key, _]| *key == libc::AT_ENTRY);
        StepCommand {
            pending: None,
            running: entry.is_some_and(|[_, address]| self.break_at(address)),
        }
    }
}
