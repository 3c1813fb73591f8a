//! A floating-point number in shared memory.

use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// An `f64` that has one writer. Zeroes are zero.
#[derive(Default)]
#[repr(transparent)]
pub struct Real(AtomicU64);

impl Real {
    /// Its value. Whatever a stray write may have left there that no measurement gives reads as zero, which keeps
    /// products and quotients of a few of these finite.
    #[inline]
    pub fn get(&self) -> f64 {
        Some(f64::from_bits(self.0.load(Relaxed))).filter(|value| (1e-20..1e40).contains(&value.abs())).unwrap_or(0.0)
    }

    /// Replaces its value.
    #[inline]
    pub fn set(&self, value: f64) {
        self.0.store(value.to_bits(), Relaxed);
    }

    /// Adds to it.
    #[inline]
    pub fn add(&self, amount: f64) {
        self.set(f64::from_bits(self.0.load(Relaxed)) + amount);
    }
}
