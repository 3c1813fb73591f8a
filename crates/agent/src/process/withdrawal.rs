//! Takes patches out of code that other threads may be running.
//!
//! A patch is one instruction, so no thread is in the middle of it, and the island stays for those that are in there.
//! What remains is that no core may fetch a mixture of old and new bytes, which one store to one cache line ensures.

use super::modules;
use crate::link::Link;
use crate::{sys, x86_64};
use core::sync::atomic::{AtomicUsize, Ordering::*};
use layout::Location;
use layout::x86_64::{CACHE_LINE, PAGE};

/// How many of the withdrawals this process has dealt with.
static DONE: AtomicUsize = AtomicUsize::new(0);

/// Carries out the withdrawals that are new to this process.
pub fn catch_up(link: Link) {
    let next = || link.published.withdrawals.get(DONE.load(Relaxed));
    if next().is_some() {
        modules::change_code(|| {
            while let Some(location) = next() {
                withdraw(link, location);
                DONE.fetch_add(1, Relaxed);
            }
        });
    }
}

/// Does nothing if the patch is not in this process as it was written, or no single store can undo it.
fn withdraw(link: Link, location: Location) -> Option<()> {
    let (loaded, module) = modules::all().find(|(_, module)| module.number == location.module())?;
    let patches = link.heap(module.patches);
    let patch = patches.get(patches.binary_search_by_key(&location.address().0, |it| it.address.into()).ok()?)?;
    let at = loaded.bias() + patch.address as usize;
    let word = at.min((at | (CACHE_LINE as usize - 1)) - 7);
    let (offset, length) = (at - word, usize::from(patch.length));
    (offset + length <= 8 && sys::is_readable(at as u64)).then_some(())?;
    // The patch's part of the word, given its bytes.
    let mask = u64::MAX >> (64 - 8 * length) << (8 * offset);
    let in_word = |bytes: [u8; 12]| u64::from_le_bytes(core::array::from_fn(|it| bytes[it])) << (8 * offset) & mask;
    let written = in_word(super::island::placed(patch, loaded.bias(), loaded.island().start)?);
    // SAFETY: the page can be read, and the word lies within it.
    (unsafe { (word as *const u64).read_unaligned() } & mask == written).then_some(())?;
    let page = at & !(PAGE as usize - 1);
    // A program that has made its code writable keeps it so.
    let was_writable = sys::is_writable(page);
    // SAFETY: the page stays executable throughout, and the bytes that change become the module's own again.
    unsafe {
        if !was_writable {
            sys::protect(page, PAGE as usize, sys::READ_WRITE | sys::EXECUTE).ok()?;
        }
        x86_64::flip_bits(word, written ^ in_word(patch.old));
        if !was_writable {
            sys::protect(page, PAGE as usize, sys::READ | sys::EXECUTE).ok()?;
        }
    }
    Some(())
}
