//! Where the program's intercepted system calls arrive.

use crate::causal::{signal, waits};
use crate::link::Link;
use crate::process::{confinement, exec, footprint, limits, modules, retirement};
use crate::thread::Thread;
use crate::x86_64::numbers::{CLONE, CLONE3, FORK};
use crate::{sys, x86_64};
use layout::x86_64::syscalls::{Blocking, Role};
use layout::x86_64::unwind::Registers;

/// glibc's `__syscall_cancel_arch`: the cancellation word, the number and the arguments.
pub type Bridge = unsafe extern "C" fn(usize, usize, usize, usize, usize, usize, usize, usize) -> isize;

/// A system call that the program is about to make.
#[derive(Clone, Copy)]
pub struct Call {
    pub number: usize,
    pub arguments: [usize; 6],
    /// Where it is made.
    pub caller: Registers,
    /// The function that must make it, and that function's first argument.
    pub bridge: Option<(Bridge, usize)>,
}

impl Call {
    /// Whether it makes a child that goes on from here, on its own copy of the stack and of the thread's storage.
    fn is_fork(&self) -> bool {
        const SHARES_MEMORY_OR_SETS_TLS: usize = 0x100 | 0x8_0000;
        const CLONE_ARGS_BYTES: usize = 64;
        let [first, second, ..] = self.arguments;
        let is_readable = |offset| sys::is_readable(first.wrapping_add(offset) as u64);
        let (flags, stack) = match self.number {
            FORK => (0, 0),
            CLONE => (first, second),
            CLONE3 if second >= CLONE_ARGS_BYTES && is_readable(0) && is_readable(40) => {
                // SAFETY: both ends of these words can be read.
                let [flags, .., stack] = unsafe { (first as *const [usize; 6]).read_unaligned() };
                (flags, stack)
            }
            _ => return false,
        };
        flags & SHARES_MEMORY_OR_SETS_TLS == 0 && stack == 0
    }

    /// Makes the call as the program would have.
    #[inline]
    pub fn make(&self) -> isize {
        let [a, b, c, d, e, f] = self.arguments;
        // SAFETY: it is the program's own call.
        unsafe {
            match self.bridge {
                None => x86_64::syscall(self.number, self.arguments),
                Some((bridge, word)) => bridge(word, self.number, a, b, c, d, e, f),
            }
        }
    }
}

/// Returns the result of `call`, or `None` if the program is to make it itself.
#[inline]
pub fn syscall(call: &Call) -> Option<isize> {
    let role = Role::of(call.number.try_into().ok()?)?;
    // Even a dormant agent must forget a module that goes, or clones would jump into its island.
    if role == Role::Unmap {
        return modules::is_by_loader(call).then(|| modules::unmap(call));
    }
    let Some(link) = Link::get() else { return (role == Role::LockAll).then(|| footprint::lock_lazily(call))? };
    retirement::if_over(link);
    match role {
        Role::LockAll => return Some(footprint::lock_all(link, call)),
        Role::UnlockAll => footprint::unlock_all(),
        Role::Limit => return limits::stand_in(call, Thread::existing().is_some_and(|thread| thread.lent.get())),
        _ => {}
    }
    let thread = Thread::current(link)?;
    let sampled = link.sampling() && !thread.lent.get();
    let signalled = link.published.signals_threads() && !thread.lent.get();
    match role {
        Role::Futex if sampled => waits::around(link, thread, call, Blocking::of_futex(call.arguments[1])),
        Role::Blocking(kind) if sampled => waits::around(link, thread, call, kind),
        Role::SignalAction if signalled => signal::action(call),
        Role::SignalStack if signalled => signal::stack(thread, call),
        Role::Map if modules::is_by_loader(call) => Some(modules::map(link, call)),
        Role::Confine => {
            confinement::before(link, call);
            None
        }
        Role::Clone | Role::ExitThread | Role::Exec | Role::ExecAt => {
            if sampled {
                waits::catch_up(link, thread);
            }
            if role == Role::ExitThread && thread.is_caller() {
                thread.end(link);
            }
            // A site whose number is not known beforehand, as in `syscall()`, is not followed by `cloned`.
            if role == Role::Clone && call.is_fork() {
                let result = call.make();
                cloned(result);
                return Some(result);
            }
            matches!(role, Role::Exec | Role::ExecAt).then_some(())?;
            let result = exec::with_agent(link, thread, call, role == Role::ExecAt);
            if signalled && result.is_none() {
                signal::discard_pending();
            }
            result
        }
        _ => None,
    }
}

/// Runs in the parent and in the child of a clone of any kind.
pub fn cloned(result: isize) {
    // A new thread and a forked child get their own state here. Any other child borrows its parent's.
    if let Some(thread) = Link::get().and_then(Thread::current)
        && (result == 0 || thread.lent.get())
    {
        thread.lent.set(!thread.is_caller());
    }
}
