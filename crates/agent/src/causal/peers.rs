//! Notes the [ports](layout::ports) at which the program is reached, and those that it reaches.

use crate::intercept::Call;
use crate::link::Link;
use crate::sys;
use crate::x86_64::numbers::GETSOCKNAME;
use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use layout::ports::DATAGRAMS_PER_LOOK;
use layout::x86_64::syscalls::number::*;

/// How every socket address begins: its family and, on the internet, its port.
type Address = [[u8; 2]; 2];

/// Follows a `call` that gave `result`. The thread has received so many `datagrams`.
#[inline]
pub fn note(link: Link, call: &Call, result: isize, datagrams: &Cell<u32>) {
    if matches!(call.number, CONNECT..=RECVMSG | ACCEPT4 | RECVMMSG | SENDMMSG)
        && (result >= 0 || result == sys::EINPROGRESS)
    {
        exchanged(link, call, result as usize, datagrams);
    }
}

#[inline(never)]
fn exchanged(link: Link, call: &Call, result: usize, datagrams: &Cell<u32>) -> Option<()> {
    let ports = &link.shared.ports;
    match call.number {
        ACCEPT | ACCEPT4 => _ = ports.at(own_port(result)).accepted.fetch_add(1, Relaxed),
        CONNECT | SENDTO | SENDMSG | SENDMMSG => {
            // SAFETY: the kernel has just read the address.
            let port = ports.at(port(unsafe { peer(call, result)?.read_unaligned() }));
            if call.number == CONNECT {
                port.accepted.fetch_sub(1, Relaxed);
            }
            if port.addressed.load(Relaxed) == 0 {
                port.addressed.store(1, Relaxed);
            }
        }
        // On the internet, only a datagram comes with the address of its sender.
        _ => {
            peer(call, result)?;
            datagrams.replace(datagrams.get().wrapping_add(1)).is_multiple_of(DATAGRAMS_PER_LOOK).then_some(())?;
            let port = Some(own_port(call.arguments[0])).filter(|&port| port != 0)?;
            ports.at(port).datagrams.fetch_add(1, Relaxed);
        }
    }
    Some(())
}

fn port([family, port]: Address) -> u16 {
    const INTERNET: [u16; 2] = [2, 10];
    if INTERNET.contains(&u16::from_ne_bytes(family)) { u16::from_be_bytes(port) } else { 0 }
}

fn own_port(socket: usize) -> u16 {
    let (mut address, mut length) = (Address::default(), size_of::<Address>() as u32);
    // SAFETY: the address has that much room.
    unsafe { sys::call(GETSOCKNAME, [socket, &raw mut address as usize, &raw mut length as usize]) };
    port(address)
}

/// The address that a successful `call` was given or had to fill in, if there is one.
fn peer(call: &Call, result: usize) -> Option<*const Address> {
    let [_, second, third, _, fifth, sixth] = call.arguments;
    // SAFETY: the kernel has just read or written each of these.
    unsafe {
        let (address, length) = match call.number {
            CONNECT => (second, third),
            SENDTO => (fifth, sixth),
            RECVFROM if fifth != 0 => (fifth, (sixth as *const u32).read_unaligned() as usize),
            RECVFROM => return None,
            SENDMMSG | RECVMMSG if result == 0 => return None,
            // A `msghdr` begins with the two.
            _ => (second as *const [usize; 2]).read_unaligned().into(),
        };
        (address != 0 && length as u32 >= size_of::<Address>() as u32).then_some(address as _)
    }
}
