//! Failure detection, in a socket that never reports an error to timely.
//!
//! Timely panics on a broken link. So a break is recorded here instead, and what timely reads is an
//! orderly end of the stream after the last whole message.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::networking::MessageHeader;

/// A peer that has sent nothing for this long, not even a heartbeat, is taken to be dead.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(20);
const READ_AT_ONCE: usize = 1 << 16;

/// What the links of one process share.
pub struct Health {
    /// Set once the mesh is broken: to the cause, or to `None` if this process chose to leave.
    pub broken: OnceLock<Option<String>>,
    /// Set along with a cause, so that work which is not waiting for a payload ends too.
    pub stop: Arc<AtomicBool>,
    pub bytes_sent: AtomicU64,
}

pub struct Link {
    /// The copies of a link share it, so that each peer takes one file descriptor.
    socket: Arc<TcpStream>,
    peer: String,
    health: Arc<Health>,
    /// What has arrived: up to `passed` timely has read it, and up to `whole` it is whole messages.
    arrived: Vec<u8>,
    passed: usize,
    whole: usize,
    has_ended: bool,
}

impl Link {
    pub fn new(socket: &Arc<TcpStream>, peer: &str, health: &Arc<Health>) -> io::Result<Self> {
        socket.set_read_timeout(Some(SILENCE_TIMEOUT))?;
        Ok(Self {
            socket: Arc::clone(socket),
            peer: peer.to_owned(),
            health: Arc::clone(health),
            arrived: Vec::new(),
            passed: 0,
            whole: 0,
            has_ended: false,
        })
    }

    fn lose(&self, cause: &io::Error) {
        let cause = match cause.kind() {
            ErrorKind::WouldBlock | ErrorKind::TimedOut => {
                format!("it has been silent for {SILENCE_TIMEOUT:?}")
            }
            ErrorKind::UnexpectedEof => "it died or closed its link".to_owned(),
            _ => format!("its link broke ({cause})"),
        };
        let cause = format!("{} was lost: {cause}", self.peer);
        if self.health.broken.set(Some(cause)).is_ok() {
            self.health.stop.store(true, Ordering::Relaxed);
        }
    }

    /// Reads until a whole message has arrived.
    fn receive(&mut self) -> io::Result<MessageHeader> {
        loop {
            if let Some(header) = MessageHeader::try_read(&self.arrived) {
                return Ok(header);
            }
            let before = self.arrived.len();
            self.arrived.resize(before + READ_AT_ONCE, 0);
            let read = (&*self.socket).read(&mut self.arrived[before..]);
            self.arrived.truncate(before + *read.as_ref().unwrap_or(&0));
            match read {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(cause) if cause.kind() != ErrorKind::Interrupted => return Err(cause),
                _ => {}
            }
        }
    }
}

/// The header with which timely ends a stream.
const END_OF_STREAM: MessageHeader = MessageHeader {
    channel: 0,
    source: 0,
    target_lower: 0,
    target_upper: 0,
    length: 0,
    seqno: 0,
};

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.passed == self.whole && !self.has_ended {
            self.arrived.drain(..self.whole);
            let header = self.receive().or_else(|cause| {
                self.lose(&cause);
                self.arrived.clear();
                END_OF_STREAM
                    .write_to(&mut self.arrived)
                    .map(|()| END_OF_STREAM)
            })?;
            (self.passed, self.whole) = (0, header.required_bytes());
            self.has_ended = header.length == 0;
        }
        let count = (&self.arrived[self.passed..self.whole]).read(buffer)?;
        self.passed += count;
        Ok(count)
    }
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        (self.health.bytes_sent).fetch_add(bytes.len() as u64, Ordering::Relaxed);
        if let Err(cause) = (&*self.socket).write_all(bytes) {
            self.lose(&cause);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Self::new(&self.socket, &self.peer, &self.health)
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        // It fails only if the peer has gone already.
        self.socket.shutdown(how).or(Ok(()))
    }
}
