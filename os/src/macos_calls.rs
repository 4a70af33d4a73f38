//! The calls to macOS for which the libproc crate has no safe function.

use std::io;
use std::ptr::null_mut;

use libproc::file_info::pidfdinfo;
use libproc::net_info::{SocketFDInfo, SocketInfoKind, TcpSockInfo};
use libproc::proc_pid::{PIDInfo, PidInfoFlavor};
use mach2::mach_time::mach_timebase_info;
use nix::errno::Errno;
use nix::libc;

/// A process's working and root folders, for libproc's `pidinfo` to fill in.
#[repr(transparent)]
pub struct Folders(pub libc::proc_vnodepathinfo);

impl PIDInfo for Folders {
    fn flavor() -> PidInfoFlavor {
        PidInfoFlavor::VNodePathInfo
    }
}

/// Returns the bytes of `KERN_PROCARGS2`, which the kernel gives only for this user's processes.
pub fn launch(pid: i32) -> io::Result<Vec<u8>> {
    let read = |buffer: Option<&mut [u8]>| {
        let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid];
        let (start, mut length) = buffer.map_or((null_mut(), 0), |it| (it.as_mut_ptr(), it.len()));
        #[expect(
            unsafe_code,
            reason = "the kernel writes at most `length` bytes, and none to a null pointer"
        )]
        let status = unsafe { libc::sysctl(name.as_mut_ptr(), 3, start.cast(), &mut length, null_mut(), 0) };
        Errno::result(status).map(|_| length)
    };
    // Into too small a buffer the kernel copies the end, with no error. The spare byte shows that all has fitted.
    let mut bytes = vec![0; read(None)? + 1];
    let length = read(Some(&mut bytes))?;
    if length == bytes.len() {
        return Err(io::Error::other("the process has just executed another program"));
    }
    bytes.truncate(length);
    Ok(bytes)
}

/// Returns the record of a process's descriptor, if that is a TCP socket.
pub fn tcp_socket(pid: i32, descriptor: i32) -> Option<TcpSockInfo> {
    let socket = pidfdinfo::<SocketFDInfo>(pid, descriptor).ok()?.psi;
    if !matches!(socket.soi_kind.into(), SocketInfoKind::Tcp) {
        return None;
    }
    #[expect(unsafe_code, reason = "the socket's kind says that the kernel has filled in this member")]
    Some(unsafe { socket.soi_proto.pri_tcp })
}

/// Returns the numerator and the denominator of the nanoseconds in a tick of the processor's clock.
pub fn tick_length() -> (u32, u32) {
    let mut length = mach_timebase_info::default();
    #[expect(unsafe_code, reason = "the call only fills in the struct")]
    unsafe {
        mach_timebase_info(&mut length);
    }
    (length.numer, length.denom)
}
