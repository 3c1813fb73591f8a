//! The calls of probed functions. They return through a trampoline, as [timed calls](crate::calls) do.

use super::Context;
use crate::calls::frames::Frame;
use crate::link::Link;
use crate::process::{modules, retirement};
use crate::thread::Thread;
use crate::x86_64::calls::{Entry, is_trampoline};
use crate::x86_64::work::increase;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use layout::work::{Item, site};

/// In [`Frame::tick`], which otherwise holds the item's token: the call seemed to have been left.
const LOST: u64 = 1;
/// After this many calls that never came back, the thread is taken to run no coroutines.
const PATIENCE: u64 = 2048;

/// One thread's calls.
pub(super) struct Calls {
    /// The stack pointer of the allocation in progress, or zero. An allocator may call itself.
    allocating: Cell<usize>,
    /// Frames that were lost, by a hash of their stack pointer.
    lost: [Cell<Option<&'static Frame>>; 1024],
    losses: Cell<u64>,
    /// Whether a lost frame has returned, as that of a coroutine does.
    resumes: Cell<bool>,
    /// Return addresses that may be replaced, by a hash.
    compiled: [Cell<usize>; 512],
}

impl Calls {
    fn slot(&self, sp: usize) -> &Cell<Option<&'static Frame>> {
        &self.lost[sp / 16 % self.lost.len()]
    }

    /// Whether the call may return elsewhere. A virtual machine finds its own frames by the return address of the
    /// function that they called.
    #[inline]
    fn may_divert(&self, link: Link, return_address: usize) -> bool {
        let known = &self.compiled[return_address / 4 % self.compiled.len()];
        if known.get() != return_address && modules::is_compiled(link, return_address.wrapping_sub(1)) {
            known.set(return_address);
        }
        known.get() == return_address
    }

    /// The lost frame whose place on the stack a new call at `sp` takes. Only a coroutine whose stack was copied away
    /// could still return to it.
    #[inline]
    fn reclaim(&self, sp: usize) -> Option<&'static Frame> {
        (self.losses.get() > PATIENCE && !self.resumes.get()).then_some(())?;
        self.slot(sp).take().filter(|frame| frame.tick.get() == LOST && frame.sp.get() == sp)
    }
}

fn frame_of(item: &Item) -> Option<&'static Frame> {
    // SAFETY: it is zero or a frame of this process, and those are never unmapped.
    unsafe { (item.frame.load(Relaxed) as *const Frame).as_ref() }
}

/// Notes that `item`, if it is a call, is not expected to return.
pub(super) fn lose(item: &Item) {
    if let (Some(frame), Some(thread)) = (frame_of(item), Thread::existing())
        && frame.tick.get() == item.token.load(Relaxed)
    {
        let calls = &thread.work.calls;
        frame.tick.set(LOST);
        calls.slot(frame.sp.get()).set(Some(frame));
        calls.losses.set(calls.losses.get().wrapping_add(1));
    }
}

/// The call's frame, if the agent is to see it return.
#[inline]
pub(crate) fn enter(entry: &Entry) -> Option<&'static Frame> {
    let Some(link) = Link::get() else { return only_count(entry.site as u16).and(None) };
    let thread = Thread::current(Some(link).filter(|&link| !retirement::if_over(link))?)?;
    let (context, site, calls) = (Context::current()?, entry.site as u32, &thread.work.calls);
    let allocates = site >= site::SIZE_ARGUMENT && entry.sp() >= calls.allocating.get() && context.allocate(entry);
    let kind = Some(site as u16).filter(|&kind| kind != 0 && context.count(kind).is_some());
    let may_hook = site & site::COUNT_ONLY == 0 && !context.settings.count_only.load(Relaxed) && !thread.lent.get();
    (may_hook && (allocates || kind.is_some()) && calls.may_divert(context.link, entry.return_address)).then_some(())?;
    context.exclusively(|| {
        let (cfa, is_tail_call) = (entry.cfa()?, is_trampoline(entry.return_address));
        // A tail call has the stack pointer of the call that it continues.
        context.leave_below(entry.sp() + usize::from(!is_tail_call));
        let frame = if is_tail_call { None } else { calls.reclaim(entry.sp()) };
        let frame = frame.or_else(|| thread.calls.frames.take())?;
        entry.fill(frame, cfa);
        let token = kind.and_then(|kind| context.begin(kind, core::ptr::from_ref(frame).addr()));
        frame.tick.set(token.unwrap_or(0));
        if allocates {
            calls.allocating.set(entry.sp() + 1);
        } else if token.is_none() {
            thread.calls.frames.give(frame);
            return None;
        }
        Some(frame)
    })
}

#[cold]
fn only_count(kind: u16) -> Option<()> {
    Context::for_counting().filter(|_| kind != 0)?.count(kind)
}

/// Ends the call's item, and frees its frame.
#[inline]
pub(crate) fn leave(frame: &'static Frame) -> Option<()> {
    let (context, thread) = (Context::current()?, Thread::existing()?);
    match frame.tick.replace(0) {
        0 => {}
        LOST => thread.work.calls.resumes.set(true),
        token => _ = context.exclusively(|| context.end(token)),
    }
    if thread.work.calls.allocating.get() == frame.sp.get() + 1 {
        thread.work.calls.allocating.set(0);
    }
    thread.calls.frames.give(frame);
    Some(())
}

/// An exception is passing the innermost call, which ends now. The unwinder still needs its frame.
pub(crate) fn unwind() -> Option<()> {
    let context = Context::current()?;
    context.exclusively(|| {
        let item = context.block.open().iter().rev().find(|item| frame_of(item).is_some())?;
        context.end(item.token.load(Relaxed))?;
        lose(item);
        Some(())
    })
}

impl Context {
    /// Gives up the calls whose caller's stack pointer is below `sp`, and the spans inside them.
    #[inline]
    fn leave_below(self, sp: usize) {
        let calls = self.block.open().iter().enumerate().rev().filter_map(|(at, item)| Some((at, frame_of(item)?)));
        if let Some((depth, _)) = calls.take_while(|(_, frame)| frame.sp.get() < sp).last() {
            self.leave_from(depth);
        }
    }

    /// Counts an allocation.
    fn allocate(self, entry: &Entry) -> bool {
        let factors = (0..3).filter(|index| entry.site as u32 & site::SIZE_ARGUMENT << index != 0);
        let bytes = factors.fold(1usize, |bytes, index| bytes.saturating_mul(entry.argument(index)));
        // No such request can succeed, and one would swamp the sum.
        let amounts = [1, if bytes < 1 << 47 { bytes as u64 } else { 0 }];
        for (counter, amount) in self.settings.allocations.iter().zip(amounts) {
            self.block.amounts.get(counter.load(Relaxed) as usize).inspect(|sum| increase(sum, amount));
        }
        true
    }
}
