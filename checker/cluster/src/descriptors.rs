//! Making sure that a process may open enough file descriptors for its links.

use std::net::TcpListener;

use crate::error::ClusterError;

/// The descriptors that a check needs beside its links: for its checkpoint, its outputs and the like.
const SPARE: usize = 8;

/// Lets this process open as many files as its hard limit allows. The usual soft limit of 1,024
/// protects only programs that call `select`.
pub fn raise_descriptor_limit() {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, getrlimit, setrlimit};
        /// macOS has no hard limit, yet refuses a soft one above this.
        const OPEN_MAX: u64 = 10240;
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit
            .current
            .map(|soft| soft.max(limit.maximum.unwrap_or(OPEN_MAX)));
        // `require_descriptors` reports a limit that is still too low.
        let _ = setrlimit(Resource::Nofile, limit);
    }
}

/// Fails unless a link to each of so many processes can be opened, which it tries with copies of
/// `listener`.
pub fn require_descriptors(listener: &TcpListener, processes: usize) -> Result<(), ClusterError> {
    raise_descriptor_limit();
    let needed = processes - 1 + SPARE;
    let copies = Vec::from_iter((0..needed).map_while(|_| listener.try_clone().ok()));
    match needed - copies.len() {
        0 => Ok(()),
        missing => Err(ClusterError::Invalid(format!(
            "too few file descriptors for a cluster of {processes} processes; raise the limit on open files (`ulimit -n`) by {missing}"
        ))),
    }
}
