//! Reads the dynamic loader's list of objects. `dlsym` is no use here: it may allocate, and it changes `dlerror`.

use core::ffi::{CStr, c_char};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The public part of glibc's `struct link_map`.
#[repr(C)]
pub struct Object {
    pub bias: usize,
    pub name: *const c_char,
    dynamic: *const [usize; 2],
    next: *const Object,
}

#[repr(C)]
struct Rendezvous {
    _version: i32,
    first: *const Object,
    _breakpoint: usize,
    _state: i32,
    loader_bias: usize,
}

#[repr(C)]
struct ElfSymbol {
    name: u32,
    _kind: u16,
    section: u16,
    value: usize,
    _size: usize,
}

unsafe extern "C" {
    static _DYNAMIC: [usize; 2];
}

fn rendezvous() -> Option<&'static Rendezvous> {
    // SAFETY: it is null or the loader's record.
    unsafe { (crate::x86_64::rendezvous() as *const Rendezvous).as_ref() }
}

/// The loaded objects, the executable first. Only those loaded at start-up are sure to stay.
/// A program without libc shows none.
pub fn objects() -> impl Iterator<Item = &'static Object> {
    // SAFETY: the loader keeps the list well formed.
    let object = |pointer: *const Object| unsafe { pointer.as_ref() };
    core::iter::successors(rendezvous().and_then(|it| object(it.first)), move |it| object(it.next))
}

/// The loader's own load bias.
pub fn bias() -> usize {
    rendezvous().map_or(0, |it| it.loader_bias)
}

impl Object {
    pub fn is_agent(&self) -> bool {
        self.dynamic == &raw const _DYNAMIC
    }

    /// The address in the dynamic entry `tag`. The loader relocates the entries only where they are writable.
    fn table<T>(&self, tag: usize) -> Option<*const T> {
        // SAFETY: the entries go on until a null tag.
        let mut entries = (0..).map(|index| unsafe { *self.dynamic.add(index) }).take_while(|entry| entry[0] != 0);
        let [_, address] = entries.find(|entry| entry[0] == tag)?;
        Some(if address < self.bias { address + self.bias } else { address } as *const T)
    }

    /// Where this object defines `name`, by its GNU hash table.
    pub fn defines(&self, name: &CStr) -> Option<usize> {
        let (strings, symbols, table) =
            (self.table::<c_char>(5)?, self.table::<ElfSymbol>(6)?, self.table::<u32>(0x6fff_fef5)?);
        let hash = name.to_bytes().iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        // SAFETY: the loader has used these tables in the same way.
        unsafe {
            let [bucket_count, first_hashed, filter_words] = *table.cast::<[u32; 3]>();
            let buckets = table.add(4 + 2 * filter_words as usize);
            let mut index = *buckets.add(hash.checked_rem(bucket_count)? as usize);
            while index >= first_hashed.max(1) {
                let chained = *buckets.add((bucket_count + index - first_hashed) as usize);
                let symbol = &*symbols.add(index as usize);
                if chained | 1 == hash | 1
                    && symbol.section != 0
                    && CStr::from_ptr(strings.add(symbol.name as usize)) == name
                {
                    return Some(self.bias.wrapping_add(symbol.value));
                }
                index = if chained & 1 == 0 { index + 1 } else { 0 };
            }
            None
        }
    }
}

/// A function of the vDSO or of an object that comes after the agent, looked up once.
pub struct Symbol {
    name: &'static CStr,
    /// Zero until it was sought, and one if it is missing.
    address: AtomicUsize,
}

impl Symbol {
    pub const fn new(name: &'static CStr) -> Self {
        Self { name, address: AtomicUsize::new(0) }
    }

    /// # Safety
    /// `F` must be the function's pointer type.
    #[inline]
    pub unsafe fn function<F: Copy>(&self) -> Option<F> {
        let address = match self.address.load(Relaxed) {
            0 => self.seek(),
            known => known,
        };
        // SAFETY: as the caller vouches.
        (address != 1).then(|| unsafe { core::mem::transmute_copy(&address) })
    }

    #[cold]
    fn seek(&self) -> usize {
        // The list starts with the executable, the vDSO and the agent.
        let mut others = objects().skip(1).filter(|object| !object.is_agent());
        let address = others.find_map(|object| object.defines(self.name)).unwrap_or(1);
        self.address.store(address, Relaxed);
        address
    }
}
