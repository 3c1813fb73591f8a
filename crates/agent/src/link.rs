//! The agent's tie to `record`: the two segments, and questions on the request channel.

use crate::sys::{self, Status, Writer};
use crate::x86_64::numbers::{GETEGID, GETEUID, GETPID, READLINK, SHMDT};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::*};
use layout::channel::{ANSWERED, ASKED, FILLING, FREE, Mailbox, Question, TEXT_BYTES};
use layout::heap::{Plain, Span};
use layout::{Published, Shared};

/// The addresses of the published and the shared segment, then their ids.
static SEGMENTS: [AtomicUsize; 4] = [const { AtomicUsize::new(0) }; 4];
/// The first of those again, unless the agent has let go.
static AWAKE: AtomicUsize = AtomicUsize::new(0);

/// A wait for `record` is this many naps. They are counted, not timed, so that Ctrl-Z does not use them up.
const NAPS: u32 = 600;
const NAP_NS: u64 = 100_000_000;

/// The attached segments.
#[derive(Clone, Copy)]
pub struct Link {
    pub published: &'static Published,
    pub shared: &'static Shared,
}

impl Link {
    /// Attaches the segments with these ids.
    pub fn attach(ids: [usize; 2]) -> Option<Self> {
        let published = sys::attach(ids[0], false).ok()?;
        // SAFETY: nothing refers to it yet.
        let shared = sys::attach(ids[1], true).inspect_err(|_| _ = unsafe { sys::call(SHMDT, [published]) }).ok()?;
        for (word, value) in SEGMENTS.iter().zip([published, shared, ids[0], ids[1]]).rev() {
            word.store(value, Release);
        }
        AWAKE.store(published, Release);
        Self::get()
    }

    /// Makes the agent dormant in this process. Links that are in use stay valid.
    pub fn let_go() {
        AWAKE.store(0, Release);
    }

    /// Makes the agent dormant, and gives the segments back.
    ///
    /// # Safety
    /// Nothing may use the segments, now or later.
    pub unsafe fn detach(self) {
        Self::let_go();
        // SAFETY: as the caller vouches.
        SEGMENTS[..2].iter().for_each(|address| _ = unsafe { sys::call(SHMDT, [address.swap(0, Relaxed)]) });
    }

    /// Where the segments are.
    pub fn mappings(self) -> [Range<usize>; 2] {
        let [published, shared] = [&raw const *self.published as usize, &raw const *self.shared as usize];
        [published..published + self.published.bytes.load(Relaxed) as usize, shared..shared + size_of::<Shared>()]
    }

    /// The link, unless the agent is dormant.
    #[inline]
    pub fn get() -> Option<Self> {
        Self::at(AWAKE.load(Acquire))
    }

    /// The link, even if the agent has let go. It is for what takes no system call and no clock.
    #[inline]
    pub fn for_counting() -> Option<Self> {
        Self::at(SEGMENTS[0].load(Acquire))
    }

    #[inline]
    fn at(published: usize) -> Option<Self> {
        let shared = SEGMENTS[1].load(Acquire);
        // SAFETY: the segments are not detached once they are in use, and start with these records, which hold only atomics.
        unsafe {
            Some(Self { published: (published as *const Published).as_ref()?, shared: &*(shared as *const Shared) })
        }
    }

    /// The ids that [`Link::attach`] took.
    pub fn ids(self) -> [usize; 2] {
        [2, 3].map(|index| SEGMENTS[index].load(Relaxed))
    }

    /// Whether threads are sampled and delayed in this run.
    pub fn sampling(self) -> bool {
        self.published.sampling.load(Relaxed) != 0
    }

    /// What `record` stored at `span`.
    pub fn heap<T: Plain>(self, span: Span<T>) -> &'static [T] {
        let start = &raw const *self.published as usize + span.offset as usize;
        // SAFETY: spans come from `record`, which wrote the items before it gave the span out and never changes them.
        unsafe { core::slice::from_raw_parts(start as *const T, span.length as usize) }
    }

    /// Asks a question and waits for the answer. `None` is no, and also what a dead or stuck `record` says.
    pub fn ask(self, question: Question, numbers: [u64; 3], text: &[u8]) -> Option<u64> {
        self.exchange(question, numbers, |mailbox| {
            mailbox.text.iter().zip(text).for_each(|(place, &byte)| place.store(byte, Relaxed));
            Some(text.len())
        })
    }

    /// Says that something has failed with `-errno`, unless this process has said so before.
    pub fn report(self, failure: Question, errno: isize) {
        static REPORTED: AtomicUsize = AtomicUsize::new(0);
        let bit = 1 << failure as u32;
        if REPORTED.fetch_or(bit, Relaxed) & bit == 0 {
            self.ask(failure, [errno.unsigned_abs() as u64, 0, 0], b"");
        }
    }

    /// Has `attach` map a segment for the calling thread to count in, and reports it if there is none.
    pub fn counter_memory(self, attach: impl FnOnce(usize) -> Result<usize, isize>) -> Option<usize> {
        let id = self
            .ask(Question::ThreadCounters, [crate::process::modules::executable().into(), 0, 0], b"")
            .ok_or(sys::ENOMEM);
        id.and_then(|id| attach(id as usize - 1))
            .inspect_err(|&errno| self.report(Question::NoThreadMemory, errno))
            .ok()
    }

    /// Asks a question about the file that is open as `descriptor`.
    pub fn ask_about(self, question: Question, descriptor: usize) -> Option<u64> {
        self.ask_about_as(question, descriptor, b"")
    }

    /// The same, for a file that the program knows by the path `alias`.
    pub fn ask_about_as(self, question: Question, descriptor: usize, alias: &[u8]) -> Option<u64> {
        let status = Status::of(descriptor)?;
        self.exchange(question, [descriptor as u64, status.device, status.inode], |mailbox| {
            let mut name = [0; 48];
            let name = Writer::new(&mut name).bytes(b"/proc/thread-self/fd/").number(descriptor).finish();
            // SAFETY: the mailbox is this thread's, and has that much room.
            let length =
                unsafe { sys::call(READLINK, [name.as_ptr() as usize, mailbox.text.as_ptr() as usize, TEXT_BYTES]) };
            let length = sys::checked(length).ok()?;
            let rest = mailbox.text.iter().skip(length).zip([0].iter().chain(alias));
            Some(length + rest.map(|(place, &byte)| place.store(byte, Relaxed)).count())
        })
    }

    fn exchange(self, question: Question, numbers: [u64; 3], write: impl Fn(&Mailbox) -> Option<usize>) -> Option<u64> {
        let channel = &self.shared.channel;
        let ticket = channel.tickets.fetch_add(1, Relaxed) << 2;
        let claim =
            |mailbox: &&Mailbox| mailbox.state.compare_exchange(FREE, ticket | FILLING, Acquire, Relaxed).is_ok();
        let mut tries = (0..NAPS * 100).take_while(|_| self.published.recorder_lives());
        let mailbox =
            tries.find_map(|_| channel.boxes.iter().find(claim).or_else(|| (sys::sleep(NAP_NS / 100), None).1))?;

        mailbox.question.store(question as u32, Relaxed);
        mailbox.pid.store(sys::id(GETPID), Relaxed);
        mailbox.user.store(sys::id(GETEUID), Relaxed);
        mailbox.group.store(sys::id(GETEGID), Relaxed);
        mailbox.numbers.iter().zip(numbers).for_each(|(place, number)| place.store(number, Relaxed));
        mailbox.text_length.store(write(mailbox).unwrap_or(0).min(TEXT_BYTES) as u32, Relaxed);
        mailbox.state.compare_exchange(ticket | FILLING, ticket | ASKED, Release, Relaxed).ok()?;
        channel.doorbell.fetch_add(1, Release);
        sys::futex_wake(&channel.doorbell);

        let mut naps = 0;
        while mailbox.state.load(Acquire) == ticket | ASKED && naps < NAPS && self.published.recorder_lives() {
            naps += u32::from(sys::futex_wait(&mailbox.state, ticket | ASKED, NAP_NS) == sys::ETIMEDOUT);
        }
        let answered = mailbox.state.load(Acquire) == ticket | ANSWERED;
        let answer = mailbox.answer.load(Relaxed);
        let still_ours = answered && mailbox.state.compare_exchange(ticket | ANSWERED, FREE, AcqRel, Relaxed).is_ok();
        (still_ours && answer != 0).then_some(answer)
    }
}
