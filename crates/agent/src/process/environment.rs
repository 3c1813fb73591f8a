//! The two environment variables that bring the agent into a program, which never sees them.
//!
//! They are always the last two: `LD_PRELOAD`, which overrides an earlier one and repeats its libraries after the
//! agent, and [`AGENT_VARIABLE`].

use super::limits::Wanted;
use crate::sys::Writer;
use core::ffi::{CStr, c_char};
use layout::AGENT_VARIABLE;

const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// Room for either variable, apart from the libraries that were preloaded already.
const VARIABLE_BYTES: usize = 256;

/// A null-terminated array of C strings.
#[derive(Clone, Copy)]
pub struct Environment(&'static [*const c_char]);

/// What [`AGENT_VARIABLE`] says.
pub struct Directions {
    pub segments: [usize; 2],
    pub descriptor: Option<usize>,
    pub limits: Option<Wanted>,
}

impl Environment {
    /// # Safety
    /// `array` must be null or a valid environment, and stay so while this is used.
    pub unsafe fn new(array: *const *const c_char) -> Self {
        if array.is_null() {
            return Self(&[]);
        }
        // SAFETY: as the caller vouches.
        Self(unsafe { core::slice::from_raw_parts(array, (0..).take_while(|&at| !(*array.add(at)).is_null()).count()) })
    }

    /// The value of the last variable that starts with `prefix`.
    fn last(self, prefix: &[u8]) -> Option<&'static [u8]> {
        // SAFETY: the entries are C strings.
        self.0.iter().rev().find_map(|&entry| unsafe { CStr::from_ptr(entry) }.to_bytes().strip_prefix(prefix))
    }

    pub fn directions(self) -> Option<Directions> {
        let number = |digits: &[u8]| digits.iter().fold(0, |number, digit| number * 10 + usize::from(digit & 15));
        let mut numbers = self.last(AGENT_VARIABLE.as_bytes())?.split(|&byte| byte == b',').map(number);
        let (segments, descriptor) = ([numbers.next()?, numbers.next()?], numbers.next());
        let mut pair = || Some([numbers.next()?, numbers.next()?]);
        Some(Directions { segments, descriptor, limits: pair().zip(pair()).map(Into::into) })
    }

    /// The path that `execve` was given.
    ///
    /// # Safety
    /// This must be the environment that the kernel laid out, which the auxiliary vector follows.
    pub unsafe fn executed_path(self) -> Option<*const c_char> {
        const AT_EXECFN: usize = 31;
        let vector = self.0.as_ptr_range().end.wrapping_add(1).cast::<[usize; 2]>();
        // SAFETY: the entries go on until a null tag.
        let mut entries = (0..).map(|index| unsafe { *vector.add(index) }).take_while(|entry| entry[0] != 0);
        entries.find(|entry| entry[0] == AT_EXECFN).map(|entry| entry[1] as _)
    }

    /// Whether the loader will list the program's libraries and not run it, as it does for `ldd`.
    pub fn only_lists_libraries(self) -> bool {
        self.last(b"LD_TRACE_LOADED_OBJECTS=").is_some()
    }

    /// Removes the two variables from the environment that the kernel laid out, if they are still its last.
    ///
    /// Some runtimes find the auxiliary vector by walking past the environment's null. So the two freed words become
    /// that null and the tag of an `AT_IGNORE` entry, whose value is the old null.
    ///
    /// # Safety
    /// Nothing else may be using the array.
    pub unsafe fn conceal(array: *mut *const c_char) {
        const AT_IGNORE: usize = 1;
        // SAFETY: the array and its strings are writable, and the caller has them to itself.
        unsafe {
            let Some((others, &[preload, ours])) = Self::new(array).0.split_last_chunk() else { return };
            let length = others.len();
            if CStr::from_ptr(ours).to_bytes().starts_with(AGENT_VARIABLE.as_bytes()) {
                for entry in [preload, ours] {
                    entry.cast_mut().write_bytes(0, CStr::from_ptr(entry).count_bytes());
                }
                array.add(length).cast::<[usize; 2]>().write([0, AT_IGNORE]);
            }
        }
    }

    /// How much room [`Environment::extend`] needs.
    pub fn extended_bytes(self) -> usize {
        (self.0.len() + 3) * size_of::<usize>() + 2 * VARIABLE_BYTES + self.last(PRELOAD).map_or(0, <[u8]>::len)
    }

    /// Builds this environment plus the two variables at the start of `room`, which is aligned for pointers.
    pub fn extend(
        self,
        room: &mut [u8],
        agent: &CStr,
        segments: [usize; 2],
        descriptor: usize,
        limits: Wanted,
    ) -> Option<()> {
        let (array, strings) = room.split_at_mut_checked((self.0.len() + 3) * size_of::<usize>())?;
        let (ours, preload) = strings.split_at_mut_checked(VARIABLE_BYTES)?;
        let preload = Writer::new(preload).bytes(PRELOAD).bytes(agent.to_bytes()).bytes(b":");
        let preload = preload.bytes(self.last(PRELOAD).unwrap_or_default()).finish();
        let ours = Writer::new(ours).bytes(AGENT_VARIABLE.as_bytes()).number(segments[0]);
        let numbers = [segments[1], descriptor].into_iter().chain(limits.into_iter().flatten());
        let ours = numbers.fold(ours, |ours, number| ours.bytes(b",").number(number)).finish();
        let entries = self.0.iter().copied().chain([preload.as_ptr(), ours.as_ptr(), core::ptr::null()]);
        for (place, entry) in array.as_chunks_mut().0.iter_mut().zip(entries) {
            *place = (entry as usize).to_ne_bytes();
        }
        Some(())
    }
}
