//! Gives a process its own code back once the run is over, so that it goes on as fast as it does alone.
//!
//! A patch is one instruction, so no thread is in the middle of it. The islands stay for the threads that are in
//! there: probes and stubs lead back by themselves, and a clone gets an [`Exit`](layout::island::Exit) wherever a path
//! ends. Code that somebody else has changed is left as it is.

use super::modules::{self, Loaded};
use super::replacement::{Replacement, are_equal, bytes_at};
use super::{island, loader};
use crate::link::Link;
use crate::{paths, sys, thread, x86_64};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use layout::Stage;
use layout::heap::{Module, Text};
use layout::x86_64::PAGE;

static RETIRED: AtomicBool = AtomicBool::new(false);

/// Retires the process if the run is over, and says whether that is.
#[inline]
pub fn if_over(link: Link) -> bool {
    let is_over = link.published.stage() == Stage::Over;
    if is_over && !RETIRED.load(Relaxed) {
        retire(link);
    }
    is_over
}

/// The child of a fork in the middle of this starts again.
#[cold]
#[inline(never)]
fn retire(link: Link) {
    modules::change_code(|| {
        // The loader comes last, because its hook holds up the unloading of the others.
        for is_loader in [false, true].into_iter().filter(|_| !RETIRED.load(Relaxed)) {
            for (loaded, module) in modules::all().filter(|(it, _)| (it.bias() == loader::bias()) == is_loader) {
                let restore = |text| restore(link, loaded, module, text);
                if !loaded.island().is_empty() && link.heap(module.text).iter().try_for_each(restore).is_some() {
                    open_exits(link, loaded, module);
                }
            }
        }
        RETIRED.store(true, Relaxed);
    });
    // With the hooks gone, the agent would not learn of a sandbox that forbids what a tick does, or of an unloading.
    thread::stop_all_ticks(link);
    paths::redirect::forget();
}

/// Takes the patches out of one segment.
fn restore(link: Link, loaded: &Loaded, module: &Module, text: &Text) -> Option<()> {
    let patches = link.heap(module.patches);
    let before = |address| patches.partition_point(|patch| patch.address < address);
    let patches = patches.get(before(text.start)..before(text.end))?;
    let (Some(first), Some(last)) = (patches.first(), patches.last()) else { return Some(()) };
    let start = first.address as usize & !(PAGE as usize - 1);
    let end = (last.address as usize + usize::from(last.length)).next_multiple_of(PAGE as usize);
    let (bias, header) = (loaded.bias(), text.header as usize);
    // A program that has made its code writable may change it at any time.
    (!sys::is_writable(bias + start) && sys::is_readable((bias + start) as u64)).then_some(())?;
    // SAFETY: the module stays loaded.
    let live = unsafe { bytes_at(bias + start..bias + end) };
    let offset = text.file_offset as usize + start - text.start as usize;
    // SAFETY: the header lies before the first patch.
    let from_file = || unsafe { Replacement::from_file(bias + header, offset..offset + live.len()) };
    let mut replacement = (header < start).then(from_file).flatten().or_else(|| Replacement::copy_of(live))?;

    let (new, mut checked) = (replacement.bytes(), 0);
    for patch in patches {
        let (at, length) = (patch.address as usize - start, usize::from(patch.length));
        are_equal(live.get(checked..at)?, new.get(checked..at)?).then_some(())?;
        checked = at + length;
        let (found, old) = (live.get(at..checked)?, patch.old.get(..length)?);
        let written = island::placed(patch, bias, loaded.island().start)?;
        (are_equal(found, &written) || are_equal(found, old)).then_some(())?;
        let (place, wanted) = (new.get_mut(at..checked)?, if patch.stays != 0 { found } else { old });
        if !are_equal(place, wanted) {
            place.copy_from_slice(wanted);
        }
    }
    are_equal(live.get(checked..)?, new.get(checked..)?).then_some(())?;
    // SAFETY: only whole patches differ.
    unsafe { replacement.replace(bias + start) }
}

/// Leads out of the clones of a module whose own code runs again.
fn open_exits(link: Link, loaded: &Loaded, module: &Module) -> Option<()> {
    let (exits, island) = (link.heap(module.exits), loaded.island());
    (!exits.is_empty()).then_some(())?;
    // SAFETY: the island stays as long as its module.
    let mut replacement = Replacement::copy_of(unsafe { bytes_at(island.clone()) })?;
    for exit in exits {
        let jump = x86_64::jump(island.start + exit.offset as usize, loaded.bias() + exit.address as usize);
        *replacement.bytes().get_mut(exit.offset as usize..)?.first_chunk_mut()? = jump;
    }
    // SAFETY: each jump takes the place of one instruction.
    unsafe { replacement.replace(island.start) }
}
