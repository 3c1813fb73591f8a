//! Installs a module's [island](layout::island).

use crate::link::Link;
use crate::{sys, x86_64};
use core::ops::Range;
use layout::heap::Module;
use layout::island::{Fixup, FixupKind, Patch};
use layout::x86_64::PAGE;

/// How far a 32-bit displacement reaches, less room for the module's data.
const REACH: usize = 3 << 29;
const POPULATE_WRITE: usize = 23;

/// Places the island and patches the module, none of whose code is running. Returns where the island is, or the
/// `errno` that kept it out.
pub fn install(link: Link, module: &Module, bias: usize, text: &Range<usize>) -> Result<Range<usize>, isize> {
    let code = link.heap(module.island);
    if code.is_empty() {
        return Ok(0..0);
    }
    let start = map_island(text, code.len().next_multiple_of(PAGE as usize))?;
    // SAFETY: the mapping is new and that long.
    let island = unsafe { core::slice::from_raw_parts_mut(start as *mut u8, code.len()) };
    // SAFETY: it only saves a fault for each page.
    unsafe { sys::call(x86_64::numbers::MADVISE, [start, code.len(), POPULATE_WRITE]) };
    island.copy_from_slice(code);
    let mut references = link.heap(module.references).iter().take_while(|_| module.counter_shift != 0);
    let shifted = references.try_for_each(|&at| add::<4>(island.get_mut(at as usize..)?, module.counter_shift));
    let fixed = link.heap(module.fixups).iter().try_for_each(|fixup| apply(link, fixup, island, bias));
    let fixed = fixed.and(shifted).ok_or(sys::EINVAL);
    // SAFETY: the island is complete, and until a patch is written nothing leads into it.
    unsafe {
        fixed
            .and_then(|()| sys::protect(start, code.len(), sys::READ | sys::EXECUTE))
            .inspect_err(|_| sys::unmap(start, code.len()))?;
    }
    for segment in link.heap(module.text) {
        let (at, bytes) = (bias + segment.start as usize, (segment.end - segment.start) as usize);
        let patches =
            link.heap(module.patches).iter().filter(|patch| (segment.start..segment.end).contains(&patch.address));
        // SAFETY: the segment stays executable throughout, so a refusal leaves it as it was. Patches lie inside it.
        unsafe {
            sys::protect(at, bytes, sys::READ_WRITE | sys::EXECUTE)?;
            // Copying all its pages at once is quicker than a fault for each.
            if link.heap(module.patches).len() > 2 * bytes / PAGE as usize {
                sys::call(x86_64::numbers::MADVISE, [at, bytes, POPULATE_WRITE]);
            }
            patches.for_each(|patch| write(patch, bias, start));
            sys::protect(at, bytes, sys::READ | sys::EXECUTE)?;
        }
    }
    Ok(start..start + code.len())
}

/// A large island starts on a huge page. It is then quicker to fill, and to run.
fn map_island(text: &Range<usize>, bytes: usize) -> Result<usize, isize> {
    const HUGE_PAGE: usize = 2 << 20;
    const USE_HUGE_PAGES: usize = 14;
    if bytes < HUGE_PAGE {
        return map_near(text, bytes);
    }
    let room = map_near(text, bytes + HUGE_PAGE)?;
    let start = room.next_multiple_of(HUGE_PAGE);
    // SAFETY: all of it was just mapped.
    unsafe {
        sys::unmap(room, start - room);
        sys::unmap(start + bytes, room + HUGE_PAGE - start);
        sys::call(x86_64::numbers::MADVISE, [start, bytes, USE_HUGE_PAGES]);
    }
    Ok(start)
}

/// Maps `bytes` within reach of `text`. Places below come first, because an executable's heap grows above it.
fn map_near(text: &Range<usize>, bytes: usize) -> Result<usize, isize> {
    let gaps = || (0..9).map(|step| 4096 << step).chain((1..REACH >> 23).map(|step| step << 23));
    let below = gaps().filter_map(|gap| text.start.checked_sub(gap + bytes));
    let above = gaps().rev().map(|gap| text.end + gap);
    let within_reach = |start: usize| (start + bytes).max(text.end) - start.min(text.start) < REACH;
    let mut places = [0].into_iter().chain(below.chain(above).filter(|&start| start >= 1 << 16 && within_reach(start)));
    let found = places.find_map(|place| {
        let start = sys::map(place, bytes).ok()?;
        if !within_reach(start) {
            // SAFETY: it was just mapped.
            unsafe { sys::unmap(start, bytes) };
            return None;
        }
        Some(start)
    });
    found.ok_or(sys::ENOMEM)
}

fn apply(link: Link, fixup: &Fixup, island: &mut [u8], bias: usize) -> Option<()> {
    let to_module = bias.wrapping_sub(island.as_ptr() as usize);
    let place = island.get_mut(fixup.offset as usize..)?;
    match fixup.kind {
        FixupKind::ToModule32 => add::<4>(place, to_module as u64),
        FixupKind::FromModule32 => add::<4>(place, to_module.wrapping_neg() as u64),
        FixupKind::Island64 => add::<8>(place, bias.wrapping_sub(to_module) as u64),
        FixupKind::Module64 => add::<8>(place, bias as u64),
        FixupKind::Hook64 => add::<8>(place, x86_64::hook_address(fixup.argument)?),
        FixupKind::ThreadCounters32 => add::<4>(place, x86_64::counters_offset()),
        FixupKind::Spins32 => add::<4>(place, x86_64::spins_offset()),
        FixupKind::Counter64 => {
            add::<8>(place, link.shared.counters.get(usize::from(fixup.argument))?.visits.as_ptr() as u64)
        }
    }
}

/// Adds `amount` to the little-endian number of `N` bytes with which `place` starts, wrapping.
fn add<const N: usize>(place: &mut [u8], amount: u64) -> Option<()> {
    let place: &mut [u8; N] = place.first_chunk_mut()?;
    let old = u64::from_le_bytes(core::array::from_fn(|index| place.get(index).copied().unwrap_or(0)));
    *place = *old.wrapping_add(amount).to_le_bytes().first_chunk()?;
    Some(())
}

/// The bytes of `patch` for a module with that `bias` and an island at that address.
pub fn placed(patch: &Patch, bias: usize, island: usize) -> Option<[u8; 12]> {
    let mut new = patch.new;
    add::<4>(new.get_mut(patch.displacement_at.into()..)?, island.wrapping_sub(bias) as u64)?;
    Some(new)
}

/// # Safety
/// The patched bytes must be writable, and not running.
unsafe fn write(patch: &Patch, bias: usize, island: usize) {
    let length = usize::from(patch.length).min(patch.new.len());
    // SAFETY: as the caller vouches.
    let code = unsafe { core::slice::from_raw_parts_mut((bias + patch.address as usize) as *mut u8, length) };
    if let Some(new) = placed(patch, bias, island).filter(|_| *code == patch.old[..length]) {
        code.copy_from_slice(&new[..length]);
    }
}
