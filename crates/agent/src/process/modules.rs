//! The modules of this process, and the map from a live address, even in an island, to the code that it stands for.
//!
//! Only the constructor and the loader, under its lock, change the table. Readers take no lock: what an entry points
//! to is in the published segment and stays valid, so a torn entry gives a wrong answer and no fault.

use super::{island, loader, overlay};
use crate::intercept::Call;
use crate::link::Link;
use crate::sys;
use crate::thread::Thread;
use crate::x86_64::numbers::GETPID;
use core::ops::Range;
use core::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use layout::channel::Question;
use layout::heap::{Module, Span};
use layout::x86_64::unwind::{Cfa, Row};

/// A module in this process.
pub struct Loaded {
    /// Null in a free entry.
    module: AtomicPtr<Module>,
    bias: AtomicUsize,
    text: [AtomicUsize; 2],
    island: [AtomicUsize; 2],
    /// Room for the program headers by which unwinders know the island.
    pub headers: [AtomicU64; 14],
}

// SAFETY: zeroes are valid atomics.
static TABLE: [Loaded; 4096] = unsafe { core::mem::zeroed() };
static USED: AtomicUsize = AtomicUsize::new(0);
static CHANGES: AtomicUsize = AtomicUsize::new(0);
/// The process in which a thread is changing code that runs, or zero. In a forked child that is nobody.
static CHANGER: AtomicU32 = AtomicU32::new(0);

impl Loaded {
    pub fn bias(&self) -> usize {
        self.bias.load(Relaxed)
    }

    pub fn text(&self) -> Range<usize> {
        self.text[0].load(Relaxed)..self.text[1].load(Relaxed)
    }

    pub fn island(&self) -> Range<usize> {
        self.island[0].load(Relaxed)..self.island[1].load(Relaxed)
    }
}

/// The modules that are loaded.
pub fn all() -> impl Iterator<Item = (&'static Loaded, &'static Module)> {
    // SAFETY: the pointer is null or into the published segment.
    TABLE
        .iter()
        .take(USED.load(Acquire))
        .filter_map(|entry| Some((entry, unsafe { entry.module.load(Acquire).as_ref() }?)))
}

/// The number of the process's executable, which is the first to be added.
pub fn executable() -> u32 {
    all().next().map_or(0, |(_, module)| module.number)
}

/// The module whose code or island holds `address`.
pub fn holding(address: usize) -> Option<(&'static Loaded, &'static Module)> {
    all().find(|(entry, _)| entry.text().contains(&address) || entry.island().contains(&address))
}

/// Whether a compiler has made the code at `address`, as far as is known. A virtual machine's own has no call frame
/// information, even where it lies in a file.
pub fn is_compiled(link: Link, address: usize) -> bool {
    holding(address).is_some_and(|(entry, module)| {
        let rows = link.heap(module.rows);
        let is_described = || Row::find(rows, address.wrapping_sub(entry.bias()) as u32).cfa != Cfa::Unknown;
        rows.is_empty() || entry.island().contains(&address) || is_described()
    })
}

/// Goes up whenever an address changes its meaning.
pub fn changes() -> usize {
    CHANGES.load(Relaxed)
}

/// Has `change` alter the code of modules, none of which is unloaded meanwhile, unless another thread is at that.
pub fn change_code(change: impl FnOnce()) {
    if Thread::existing().is_some_and(|thread| thread.lent.get()) {
        return;
    }
    let pid = sys::id(GETPID);
    sys::without_signals(|| {
        if CHANGER.swap(pid, SeqCst) != pid {
            change();
            CHANGER.store(0, Release);
        }
    });
}

/// Waits while another thread may be changing a module that has just been taken off the table.
fn wait_for_change() {
    core::sync::atomic::fence(SeqCst);
    while matches!(CHANGER.load(Acquire), pid @ 1.. if pid == sys::id(GETPID)) {
        sys::sleep(100_000);
    }
}

fn module_of(link: Link, answer: u64) -> Option<&'static Module> {
    link.heap(Span::from_bits(answer)).first()
}

/// Enters the module that `record` described with `answer`, and instruments it.
pub fn add(link: Link, answer: u64, bias: usize) -> Option<()> {
    let module = module_of(link, answer)?;
    overlay::provide(link, module)?;
    let text = link.heap(module.text);
    let (index, entry) = TABLE.iter().enumerate().find(|(_, entry)| entry.module.load(Relaxed).is_null())?;
    let text = bias + text.first()?.start as usize..bias + text.last()?.end as usize;
    let island = island::install(link, module, bias, &text).unwrap_or_else(|errno| {
        link.ask(Question::NotInstalled, [module.number.into(), errno.unsigned_abs() as u64, 0], b"");
        0..0
    });
    entry.bias.store(bias, Relaxed);
    for (ends, range) in [(&entry.text, text), (&entry.island, island)] {
        ends[0].store(range.start, Relaxed);
        ends[1].store(range.end, Relaxed);
    }
    entry.module.store(core::ptr::from_ref(module).cast_mut(), Release);
    USED.fetch_max(index + 1, Release);
    CHANGES.fetch_add(1, Relaxed);
    Some(())
}

/// Whether it is the loader that makes `call`. A program's own `mmap` comes here only through `syscall()`.
pub fn is_by_loader(call: &Call) -> bool {
    holding(call.caller.pc as usize).is_some_and(|(entry, _)| entry.bias() == loader::bias())
}

/// Makes the loader's `mmap`. Once a library's last executable segment is in place, the library is added.
#[inline(never)]
pub fn map(link: Link, call: &Call) -> isize {
    const ANONYMOUS: usize = 0x20;
    let result = call.make();
    let [_, _, protection, flags, descriptor, file_offset] = call.arguments;
    if let Ok(address) = sys::checked(result)
        && protection & sys::EXECUTE != 0
        && flags & ANONYMOUS == 0
        && let Some(answer) = link.ask_about(Question::Library, descriptor as u32 as usize)
        && let Some(last) = module_of(link, answer).and_then(|module| link.heap(module.text).last())
        && last.file_offset == file_offset as u64
    {
        add(link, answer, address.wrapping_sub(last.start as usize));
    }
    result
}

/// Makes the loader's `munmap`, and forgets the modules that go with it.
#[inline(never)]
pub fn unmap(call: &Call) -> isize {
    let gone = call.arguments[0]..call.arguments[0].saturating_add(call.arguments[1]);
    for (entry, _) in all().filter(|(entry, _)| gone.contains(&entry.text().start)) {
        entry.module.store(core::ptr::null_mut(), Release);
        wait_for_change();
        CHANGES.fetch_add(1, Relaxed);
        crate::paths::redirect::forget();
        // SAFETY: only the module's code leads into its island.
        unsafe { sys::unmap(entry.island().start, entry.island().len()) };
    }
    call.make()
}
