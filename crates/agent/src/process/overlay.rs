//! Brings in the tables of a module that `record` found in its cache.

use crate::link::Link;
use crate::sys::{self, Descriptor, Status};
use crate::x86_64::numbers::{MMAP, OPENAT};
use layout::channel::Question;
use layout::heap::{Module, Overlay};

/// Makes the tables of `module` readable, unless `record` is gone.
pub fn provide(link: Link, module: &Module) -> Option<()> {
    if module.overlay.part.length == 0 {
        return Some(());
    }
    map(link, &module.overlay).or_else(|| link.ask(Question::Fill, [module.number.into(), 0, 0], b"").map(drop))
}

/// It fails for another user, in a chroot, and once the cache has dropped the file.
fn map(link: Link, overlay: &Overlay) -> Option<()> {
    const NONBLOCKING_CLOSE_ON_EXEC: usize = 0o2004000;
    const PRIVATE_FIXED: usize = 0x12;
    let (path, part) = (link.heap(overlay.path).as_ptr() as usize, link.heap(overlay.part));
    // SAFETY: the path ends with a NUL.
    let opened = unsafe { sys::call(OPENAT, [sys::CURRENT_FOLDER, path, NONBLOCKING_CLOSE_ON_EXEC]) };
    let file = Descriptor(sys::checked(opened).ok()?);
    Status::of(file.0).filter(|found| [found.device, found.inode] == overlay.identity)?;
    // SAFETY: those pages are this module's alone, and any reader of them finds the same bytes as before.
    let mapped = unsafe { sys::call(MMAP, [part.as_ptr() as usize, part.len(), sys::READ, PRIVATE_FIXED, file.0, 0]) };
    sys::checked(mapped).ok().map(drop)
}
