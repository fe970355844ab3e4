//! Another process's memory.

use std::io::{self, IoSlice, IoSliceMut};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;

use crate::Process;

/// The most ranges that one call takes.
const IOV_MAX: usize = 1024;

impl Process {
    /// Fills all of `buffer` from `address`, without stopping the process.
    pub fn read(&self, address: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_ranges(&[RemoteIoVec { base: address as usize, len: buffer.len() }], buffer)
    }

    /// Fills `buffer` from `address` up to the first page that cannot be read, and returns how much that is.
    pub fn read_available(&self, address: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let range = RemoteIoVec { base: address as usize, len: buffer.len() };
        self.transfer(|id| process_vm_readv(id, &mut [IoSliceMut::new(buffer)], &[range]))
    }

    /// Reads `size` bytes at each address into consecutive parts of `buffer`.
    pub fn read_each(&self, addresses: &[u64], size: usize, buffer: &mut [u8]) -> io::Result<()> {
        addresses.chunks(IOV_MAX).zip(buffer.chunks_mut(IOV_MAX * size)).try_for_each(|(addresses, part)| {
            let ranges: Vec<_> = addresses.iter().map(|&base| RemoteIoVec { base: base as usize, len: size }).collect();
            self.read_ranges(&ranges, part)
        })
    }

    fn read_ranges(&self, ranges: &[RemoteIoVec], buffer: &mut [u8]) -> io::Result<()> {
        let len = buffer.len();
        whole(self.transfer(|id| process_vm_readv(id, &mut [IoSliceMut::new(buffer)], ranges))?, len)
    }

    /// Writes `bytes` at `address`. Only ever do this when the user asks.
    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let range = RemoteIoVec { base: address as usize, len: bytes.len() };
        whole(self.transfer(|id| process_vm_writev(id, &[IoSlice::new(bytes)], &[range]))?, bytes.len())
    }

    /// Makes `call` with an id that leads to the memory.
    fn transfer(&self, mut call: impl FnMut(Pid) -> nix::Result<usize>) -> io::Result<usize> {
        Ok(match call(self.own_id()?) {
            Err(Errno::ESRCH) => call(Pid::from_raw(self.living_thread().ok_or(Errno::ESRCH)?.cast_signed())),
            result => result,
        }?)
    }
}

fn whole(done: usize, wanted: usize) -> io::Result<()> {
    if done == wanted { Ok(()) } else { Err(io::Error::from_raw_os_error(libc::EFAULT)) }
}
