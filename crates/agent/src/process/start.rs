//! The agent's constructor. The object is linked with `-z initfirst`, so this runs before any other.

use super::environment::Environment;
use super::{limits, loader, modules};
use crate::link::Link;
use crate::sys::{self, Descriptor};
use crate::{paths, thread};
use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use layout::Stage;
use layout::channel::Question;

const EXECUTABLE: *const c_char = c"/proc/self/exe".as_ptr();

/// glibc passes constructors the arguments of `main`.
#[cfg_attr(preload, used, unsafe(link_section = ".init_array"))]
pub static CONSTRUCTOR: unsafe extern "C" fn(i32, *const *const c_char, *mut *const c_char) = start;

/// Only one object can be first, and before glibc 2.34 that is libpthread. But every other library's `_init` calls
/// this ahead of its constructors, and leaves its own arguments in place.
///
/// # Safety
/// The first call must bring the arguments of `main`.
#[cfg_attr(preload, unsafe(export_name = "__gmon_start__"))]
pub unsafe extern "C" fn start(_: i32, arguments: *const *const c_char, environment: *mut *const c_char) {
    static STARTED: AtomicBool = AtomicBool::new(false);
    if STARTED.swap(true, Relaxed) {
        return;
    }
    // SAFETY: these are the process's own, and no code of the program has run.
    let (directions, name) = unsafe { (Environment::new(environment).directions(), *arguments) };
    let Some(directions) = directions else { return };
    // SAFETY: as above.
    let executed = unsafe {
        let executed = Environment::new(environment).executed_path();
        Environment::conceal(environment);
        executed
    };
    drop(directions.descriptor.map(Descriptor));
    let wanted = directions.limits.unwrap_or_else(limits::wanted);
    let Some(link) = Link::attach(directions.segments) else { return limits::surrender(wanted) };
    limits::adjust(Some(wanted));
    let has_libc = loader::objects().next().is_some();
    if !has_libc {
        // Such a program sets its own thread pointer, so the agent has no thread-local words.
        Descriptor::locate(sys::CURRENT_FOLDER, EXECUTABLE as usize).map(|it| link.ask_about(Question::NoLibc, it.0));
    }
    if !has_libc || link.published.stage() == Stage::Over || !paths::begin_process(link) {
        // SAFETY: nothing has been installed.
        unsafe { link.detach() };
        return limits::surrender(wanted);
    }
    for (index, object) in loader::objects().enumerate() {
        if let Some(answer) = introduce(link, object, index == 0, [name, executed.unwrap_or(name)]) {
            modules::add(link, answer, object.bias);
        }
    }
    thread::begin_process(link);
}

/// Asks `record` about an object that was loaded at start-up. The program may be `name`, or what was `executed`.
fn introduce(
    link: Link,
    object: &loader::Object,
    is_executable: bool,
    [name, executed]: [*const c_char; 2],
) -> Option<u64> {
    let about = |question, path: *const c_char| {
        // SAFETY: the kernel or the loader has made these strings.
        let alias = unsafe { CStr::from_ptr(path) }.to_bytes();
        link.ask_about_as(question, Descriptor::locate(sys::CURRENT_FOLDER, path as usize)?.0, alias)
    };
    let is_loader = |object: &loader::Object| object.bias == loader::bias();
    if is_executable {
        // Under `ld.so ./program`, the kernel's idea of the executable is the loader.
        let ran_loader =
            loader::objects().find(|object| is_loader(object)).is_some_and(|it| same_file(it.name, EXECUTABLE));
        // What was executed may be a script, or no longer there.
        let path = if ran_loader {
            name
        } else if same_file(executed, EXECUTABLE) {
            executed
        } else {
            EXECUTABLE
        };
        about(Question::Executable, path)
    } else if object.is_agent() {
        link.ask(Question::Agent, [0; 3], b"")
    } else if object.defines(c"__vdso_clock_gettime").is_some() {
        link.ask(Question::Vdso, [0; 3], b"")
    } else {
        about(if is_loader(object) { Question::Loader } else { Question::Library }, object.name)
    }
}

fn same_file(one: *const c_char, other: *const c_char) -> bool {
    let identity = |path: *const c_char| {
        let status = sys::Status::of(Descriptor::locate(sys::CURRENT_FOLDER, path as usize)?.0)?;
        Some((status.device, status.inode))
    };
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

/// AddressSanitizer refuses to start unless it is the first library, and reads its defaults from here.
#[cfg_attr(preload, unsafe(no_mangle))]
pub extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
