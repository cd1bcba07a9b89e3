//! Counting by single-stepping the calling thread with the trap flag.
//!
//! While the flag is set, each instruction raises SIGTRAP, and the handler counts the one that
//! is about to run.
//!
//! What is not stepped is estimated from what is, by weight. A copy or a predefined reduction is a
//! *pass* over some bytes, which are its weight. If it outlasts its budget, the address that it has
//! reached says how much of it was stepped. Any other stretch weighs 1.

use std::arch::asm;
use std::cell::Cell;
use std::io;
use std::mem::MaybeUninit;

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};
use libc::{REG_EFL, REG_RAX, REG_RCX, REG_RDI, REG_RIP, REG_RSI, c_int, mcontext_t};
use rondo_core::pmu::Reading;

use super::decode::{self, StepCounts};
use super::meter::Counters;

const TRAP_FLAG: i64 = 1 << 8;
const DIRECTION_FLAG: i64 = 1 << 10;

/// After these, a trap could arrive while SIGTRAP is blocked or has no handler, and that kills.
const UNSTEPPABLE: [libc::c_long; 8] = {
    use libc::*;
    [
        SYS_rt_sigprocmask,
        SYS_rt_sigaction,
        SYS_clone,
        SYS_clone3,
        SYS_fork,
        SYS_vfork,
        SYS_execve,
        SYS_execveat,
    ]
};

#[derive(Clone, Copy)]
struct StepState {
    tally: StepCounts,
    /// How many more instructions may be stepped.
    budget: u64,
    /// The address of the last instruction that was counted.
    last: u64,
    pass: Pass,
}

/// The bytes that a stretch goes through in ascending order.
#[derive(Clone, Copy)]
struct Pass {
    start: u64,
    len: u64,
    /// The offset of the latest access to them.
    reached: u64,
}

impl Pass {
    const NONE: Self = Self { start: 0, len: 0, reached: 0 };

    /// Always odd, so that a sum of weights tells whether it is of whole pairs of stretches.
    fn weight(bytes: u64) -> u64 {
        bytes | 1
    }

    /// Notes where `instruction`, which is about to run, accesses the bytes.
    fn follow(&mut self, instruction: &Instruction, context: &mcontext_t) {
        if self.len == 0 || matches!(instruction.mnemonic(), Mnemonic::Lea | Mnemonic::Nop) {
            return;
        }
        let value = |register, _, _| address_part(register, context);
        let offset = (0..instruction.op_count())
            .filter_map(|operand| instruction.virtual_address(operand, 0, value))
            .map(|address| address.wrapping_sub(self.start))
            .find(|offset| *offset < self.len);
        self.reached = offset.unwrap_or(self.reached);
    }
}

/// What `register` adds to an address. A thread's own segment holds no payload, so it counts as 0.
fn address_part(register: Register, context: &mcontext_t) -> Option<u64> {
    use libc::*;
    const BY_NUMBER: [c_int; 16] = [
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI, REG_R8, REG_R9,
        REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    match register.is_gpr64() {
        true => Some(context.gregs[BY_NUMBER[register.number()] as usize] as u64),
        false => register.is_segment_register().then_some(0),
    }
}

thread_local! {
    static STATE: Cell<StepState> = const {
        Cell::new(StepState { tally: StepCounts::ZERO, budget: 0, last: 0, pass: Pass::NONE })
    };
    static NEXT_PASS: Cell<Pass> = const { Cell::new(Pass::NONE) };
}

/// Says that the next stretch is one pass over `bytes`, unless there are none.
#[inline(always)]
pub(crate) fn expect_pass(bytes: *const [u8]) {
    NEXT_PASS.set(Pass { start: bytes.addr() as u64, len: bytes.len() as u64, reached: 0 });
}

/// Lets the next stretch step `budget` instructions, and says whether to [`resume`]. If not, the
/// counts are marked as incomplete.
pub(super) fn allow(budget: u64) -> bool {
    let allowed = budget > 0 && !is_blocked();
    let mut state = StepState { budget, pass: NEXT_PASS.replace(Pass::NONE), ..STATE.get() };
    let weight = Pass::weight(state.pass.len);
    state.tally.stretches += weight;
    state.tally.stepped += if allowed { weight } else { 0 };
    state.tally.gaps += u64::from(!allowed);
    STATE.set(state);
    allowed
}

/// Leaves the next stretch unstepped, to be estimated from the others.
pub(super) fn skip() {
    let mut state = STATE.get();
    state.tally.stretches += Pass::weight(NEXT_PASS.replace(Pass::NONE).len);
    STATE.set(state);
}

fn is_blocked() -> bool {
    let mut blocked = MaybeUninit::zeroed();
    // SAFETY: with no new set, the call only writes the present one.
    unsafe {
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), blocked.as_mut_ptr());
        libc::sigismember(blocked.as_ptr(), libc::SIGTRAP) == 1
    }
}

/// Sets the trap flag. Call it only when a `Meter` has just allowed steps.
#[inline(always)]
pub(crate) fn resume() {
    // SAFETY: the handler is installed, and changes nothing that the program can see.
    unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG) };
}

/// Clears the trap flag.
#[inline(always)]
pub(crate) fn pause() {
    // SAFETY: only the trap flag and the arithmetic flags change.
    unsafe { asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG) };
}

/// Proof that stepping works on the calling thread.
pub(super) struct Stepper(());

impl Stepper {
    pub fn new() -> io::Result<Self> {
        decode::prepare();
        // SAFETY: all zeros are a valid action, and the handler is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_trap as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
        }
        let before = STATE.get().tally.instructions;
        if allow(u64::MAX) {
            resume();
            pause();
        }
        if STATE.get().tally.instructions == before {
            let reason =
                "the trap flag does nothing here; unblock SIGTRAP, and use no valgrind or debugger";
            return Err(io::Error::other(reason));
        }
        Ok(Self(()))
    }
}

impl Counters for Stepper {
    fn read(&mut self, into: &mut [Reading]) -> io::Result<()> {
        into.copy_from_slice(&STATE.get().tally.readings());
        Ok(())
    }
}

extern "C" fn on_trap(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    if ![libc::TRAP_TRACE, libc::TRAP_BRKPT].contains(&info.si_code) {
        // SAFETY: both are async-signal-safe. The program's own trap has its usual effect.
        unsafe {
            libc::signal(signal, libc::SIG_DFL);
            libc::raise(signal);
        }
        return;
    }
    let (mut state, context) = (STATE.get(), &mut context.uc_mcontext);
    if context.gregs[REG_EFL as usize] & TRAP_FLAG != 0 && !count_next(&mut state, context) {
        context.gregs[REG_EFL as usize] &= !TRAP_FLAG;
        match state.pass {
            Pass { reached: 0, .. } => state.tally.gaps += 1,
            Pass { len, reached, .. } => {
                state.tally.stepped -= Pass::weight(len) - Pass::weight(reached)
            }
        }
    }
    STATE.set(state);
}

/// Counts all that will run before the next trap, or says that stepping must stop.
fn count_next(state: &mut StepState, context: &mut mcontext_t) -> bool {
    let mut address = context.gregs[REG_RIP as usize] as u64;
    loop {
        // SAFETY: the thread is about to run these bytes, so they are mapped.
        let instruction = decode::instruction_at(address, |at, bytes| unsafe {
            bytes.as_mut_ptr().copy_from(at as *const u8, bytes.len());
        });
        if address == state.last && decode::repeats(&instruction) {
            return true;
        }
        let is_syscall = instruction.code() == Code::Syscall;
        if state.budget == 0
            || (is_syscall && UNSTEPPABLE.contains(&context.gregs[REG_RAX as usize]))
        {
            return false;
        }
        (state.budget, state.last) = (state.budget - 1, address);
        // SAFETY: the instruction uses a mask, so the kernel has saved the masks with XSAVE.
        let word = |at| unsafe { context.fpregs.byte_add(at).cast::<u64>().read() };
        state.tally.add(&instruction, |k| decode::mask_in_xsave(k, word));
        state.pass.follow(&instruction, context);
        // No trap comes between a system call and the instruction after it.
        if !is_syscall && !run_whole(&instruction, context) {
            return true;
        }
        address = instruction.next_ip();
    }
}

/// If the thread is at a repeated move or store, which would trap for every element, does the
/// work here at full speed and moves the thread past it.
fn run_whole(instruction: &Instruction, context: &mut mcontext_t) -> bool {
    let get = |register: c_int| context.gregs[register as usize];
    let is_plain = instruction.has_rep_prefix()
        && instruction.op0_kind() == OpKind::MemoryESRDI
        && instruction.segment_prefix() == Register::None
        && get(REG_EFL) & DIRECTION_FLAG == 0;
    if !is_plain || get(REG_RIP) as u64 != instruction.ip() {
        return false;
    }
    let [mut to, mut from, mut count, value] = [REG_RDI, REG_RSI, REG_RCX, REG_RAX].map(get);
    macro_rules! run {
        ($text:literal) => {
            // SAFETY: this is the very access that the thread was about to make.
            unsafe { asm!($text, inout("rdi") to, inout("rsi") from, inout("rcx") count, in("rax") value) }
        };
    }
    match instruction.code() {
        Code::Movsb_m8_m8 => run!("rep movsb"),
        Code::Movsq_m64_m64 => run!("rep movsq"),
        Code::Stosb_m8_AL => run!("rep stosb"),
        Code::Stosq_m64_RAX => run!("rep stosq"),
        _ => return false,
    }
    let next = instruction.next_ip() as i64;
    for (register, value) in [(REG_RDI, to), (REG_RSI, from), (REG_RCX, count), (REG_RIP, next)] {
        context.gregs[register as usize] = value;
    }
    true
}
