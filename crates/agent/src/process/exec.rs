//! Hands the agent on to the program that `execve` starts, whatever environment that is given.
//!
//! The image travels in an inherited memory file, so it needs no path that the new program can read, and it is
//! there even if `record` dies on the way.

use super::environment::Environment;
use super::limits;
use crate::intercept::Call;
use crate::link::Link;
use crate::sys::{self, Descriptor, Writer};
use crate::thread::Thread;
use crate::x86_64::numbers::*;
use core::ffi::CStr;
use layout::channel::Question;

/// Makes an `execve` or, if `at`, an `execveat`. `None` leaves the call to the program, without the agent.
#[inline(never)]
pub fn with_agent(link: Link, thread: &Thread, call: &Call, at: bool) -> Option<isize> {
    let [folder, path] =
        if at { [call.arguments[0], call.arguments[1]] } else { [sys::CURRENT_FOLDER, call.arguments[0]] };
    let located = Descriptor::locate(folder, path);
    let file = located.as_ref().map(|file| file.0).or(at.then_some(folder))?;
    let result = hand_on(link, thread, call, if at { 3 } else { 2 }, file, located);
    if result.is_none() {
        limits::surrender(limits::wanted());
    }
    result
}

/// Starts the program in `file`, which the agent may have `located`.
fn hand_on(
    link: Link,
    thread: &Thread,
    call: &Call,
    environment_at: usize,
    file: usize,
    located: Option<Descriptor>,
) -> Option<isize> {
    // SAFETY: the program passes this to the kernel as an environment.
    let environment = unsafe { Environment::new(call.arguments[environment_at] as _) };
    // In the first case another whyprof is starting the program.
    if environment.directions().is_some() || environment.only_lists_libraries() {
        return None;
    }
    link.ask_about(Question::Exec, file)?;
    // `located` is still open, so the image cannot take the last descriptor, which the loader needs.
    let image = can_take_agent(link).then(|| memory_file(link.heap(link.published.image()))).flatten();
    let mut name = [0; 64];
    let Some((image, name)) = image.as_ref().and_then(|image| Some((image, name_for_loader(&mut name, image)?))) else {
        link.ask_about(Question::NotHandedOn, file);
        return None;
    };
    drop(located);

    let room = thread.scratch(environment.extended_bytes())?;
    // SAFETY: the scratch memory is this thread's, and nothing else refers to it.
    environment.extend(unsafe { &mut *room }, name, link.ids(), image.0, limits::wanted())?;
    let mut extended = *call;
    extended.arguments[environment_at] = room.addr();
    Some(extended.make()).filter(|&failure| failure != sys::E2BIG)
}

/// With mixed credentials the loader refuses the agent. In another IPC namespace the segments are out of reach.
fn can_take_agent(link: Link) -> bool {
    sys::id(GETUID) == sys::id(GETEUID)
        && sys::id(GETGID) == sys::id(GETEGID)
        && sys::segment_bytes(link.ids()[1]) == Some(size_of::<layout::Shared>())
        && limits::has_room_for(link.mappings()[0].len())
}

fn memory_file(bytes: &[u8]) -> Option<Descriptor> {
    const FILE_SIZE: usize = 1;
    // A write beyond this limit would end the program with `SIGXFSZ`.
    (bytes.len() <= sys::limits(FILE_SIZE)[0]).then_some(())?;
    // SAFETY: the name and the bytes outlive the calls.
    unsafe {
        let file = Descriptor(sys::checked(sys::call(MEMFD_CREATE, [c"whyprof-agent".as_ptr() as usize])).ok()?);
        (sys::call(WRITE, [file.0, bytes.as_ptr() as usize, bytes.len()]) == bytes.len() as isize).then_some(file)
    }
}

/// The loader takes two equal names for one object, so this is not how a program would spell a descriptor of its own.
/// It avoids `self`, which a debugger would read as itself.
fn name_for_loader<'a>(buffer: &'a mut [u8], image: &Descriptor) -> Option<&'a CStr> {
    let mut pid = [0u8; 16];
    // SAFETY: the paths are C strings, and `pid` has that much room.
    unsafe {
        let length = sys::call(READLINK, [c"/proc/self".as_ptr() as usize, pid.as_mut_ptr() as usize, pid.len()]);
        let pid = pid.get(..sys::checked(length).ok()?)?;
        let name = Writer::new(buffer).bytes(b"/proc/").bytes(pid).bytes(b"/fd/./").number(image.0).finish();
        (sys::call(ACCESS, [name.as_ptr() as usize, 4]) == 0).then_some(name)
    }
}
