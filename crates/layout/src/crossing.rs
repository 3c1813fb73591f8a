//! The places where a thread may leave a module's own code for its clones, when no patch leads there.

/// What a thread is doing at a [`Crossing`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u16)]
pub enum Arrival {
    /// It was interrupted before one of a run of instructions.
    Interrupted,
    /// It returns from a call.
    Returning,
    /// It returns from a call at which an exception may stop.
    ReturningToHandler,
    /// It calls or jumps through a pointer.
    Jumping,
}

/// Code in an island that carries on as the module's code would. A table of them is sorted by [`Crossing::key`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Crossing {
    /// A file address in the module.
    pub address: u32,
    /// From the start of the island.
    pub offset: u32,
    /// For how many bytes both sides run in step.
    pub length: u16,
    /// The [`Arrival`].
    pub arrival: u16,
}

impl Crossing {
    /// What a table is sorted by.
    pub fn key(&self) -> (u16, u32) {
        (self.arrival, self.address)
    }

    /// Where in the island to carry on, after such an `arrival` at `address`.
    pub fn find(table: &[Crossing], arrival: Arrival, address: u32) -> Option<u32> {
        let found = table.get(table.partition_point(|it| it.key() <= (arrival as u16, address)).checked_sub(1)?)?;
        let within = address.wrapping_sub(found.address);
        (found.arrival == arrival as u16 && within < found.length.into()).then(|| found.offset + within)
    }
}
