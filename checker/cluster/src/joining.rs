//! Rendezvous: connecting every process to every other, within a deadline.
//!
//! All first connect to process 0, which compares their work with its own and tells them each
//! other's ports. Then each connects to those with lower numbers. Timely's own start-up would wait
//! for ever.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::ClusterError::{self, Invalid, Missing};
use crate::mesh::Mesh;
use crate::roster::Cluster;

/// Starts every handshake, so that stray connections can be told from peers.
const MAGIC: [u8; 8] = *b"cohesim1";
const LONGEST_HANDSHAKE: u32 = 1 << 20;
const PAUSE: Duration = Duration::from_millis(5);
/// How long a connection or a handshake may take, and how long a refusal waits for others to get
/// it.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
struct Hello {
    index: usize,
    port: u16,
    work: BTreeMap<String, String>,
}

/// Process 0's answer: the port of every process.
type Welcome = Result<Vec<u16>, ClusterError>;

/// Waits for the other processes, whose `work` must be the same in every respect. `stop` ends the
/// wait, and is set if a process is lost later.
pub fn join(
    mut cluster: Cluster,
    mut work: BTreeMap<String, String>,
    stop: &Arc<AtomicBool>,
) -> Result<Mesh, ClusterError> {
    work.insert("number of processes".to_owned(), cluster.size().to_string());
    let (index, own) = (cluster.index, &cluster.hosts[cluster.index]);
    let bound = cluster.listener.take();
    let listen = || {
        let listener = bound.map_or_else(|| TcpListener::bind((&*own.name, own.port)), Ok)?;
        listener.set_nonblocking(true)?;
        Ok((listener.local_addr()?.port(), listener))
    };
    let (port, listener) = listen().map_err(|cause: io::Error| {
        Invalid(format!("{} cannot listen: {cause}", cluster.name(index)))
    })?;
    let mut joiner = Joiner {
        streams: (0..cluster.size()).map(|_| None).collect(),
        started: Instant::now(),
        cluster,
        listener,
        hello: Hello { index, port, work },
        stop,
    };
    match index {
        0 => joiner.lead()?,
        _ => joiner.follow()?,
    }
    Mesh::start(joiner.cluster, joiner.streams, Arc::clone(stop))
        .map_err(|cause| Missing(format!("the links could not be set up: {cause}")))
}

struct Joiner<'a> {
    cluster: Cluster,
    listener: TcpListener,
    hello: Hello,
    streams: Vec<Option<TcpStream>>,
    started: Instant,
    stop: &'a AtomicBool,
}

impl Joiner<'_> {
    fn lead(&mut self) -> Result<(), ClusterError> {
        let welcome = self.accept_peers();
        for stream in self.streams.iter_mut().flatten() {
            // A process that has gone by now is noticed as soon as the mesh runs.
            let _ = send(stream, &welcome);
        }
        welcome.map(drop)
    }

    fn follow(&mut self) -> Result<(), ClusterError> {
        let mut first = self.connect(0)?;
        let is_silent = |stream: &TcpStream| {
            let peeked = stream
                .set_read_timeout(Some(PAUSE))
                .and_then(|()| stream.peek(&mut [0]));
            peeked.is_err_and(|it| matches!(it.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut))
        };
        // Process 0 knows who is missing, so its deadline should pass first.
        self.started = Instant::now() + 2 * HANDSHAKE_TIMEOUT;
        while is_silent(&first) {
            self.pause(0, "did not answer")?;
        }
        let welcome: io::Result<Welcome> = receive(&mut first);
        let ports = welcome
            .map_err(|cause| Missing(format!("{} hung up: {cause}", self.cluster.name(0))))??;
        (self.cluster.hosts.iter_mut().zip(ports)).for_each(|(host, port)| host.port = port);
        (self.streams[0], self.started) = (Some(first), Instant::now());
        for lower in 1..self.hello.index {
            self.streams[lower] = Some(self.connect(lower)?);
        }
        self.accept_peers().map(drop)
    }

    fn connect(&mut self, process: usize) -> Result<TcpStream, ClusterError> {
        let (host, name) = (
            self.cluster.hosts[process].clone(),
            self.cluster.name(process),
        );
        let addresses: Vec<_> = ((&*host.name, host.port).to_socket_addrs())
            .map_err(|cause| Invalid(format!("{name} cannot be found: {cause}")))?
            .collect();
        loop {
            let mut cause = io::Error::from(ErrorKind::NotFound);
            for address in &addresses {
                match TcpStream::connect_timeout(address, HANDSHAKE_TIMEOUT) {
                    // Connecting to a local port on which nobody listens can connect a socket to
                    // itself.
                    Ok(stream) if stream.local_addr().ok() == Some(*address) => {}
                    Ok(mut stream) => match send(&mut stream, &self.hello) {
                        Ok(()) => return Ok(stream),
                        Err(error) => cause = error,
                    },
                    Err(error) => cause = error,
                }
            }
            // In a local cluster each process listens before any connects to it, so the parent must
            // have died.
            if self.cluster.is_local {
                return Err(Missing(format!("{name} has gone: {cause}")));
            }
            self.pause(process, &format!("could not be reached ({cause})"))?;
            std::thread::sleep(10 * PAUSE);
        }
    }

    /// Accepts the connections of all processes with higher numbers, and gives their ports.
    fn accept_peers(&mut self) -> Welcome {
        let mut ports = vec![self.hello.port; self.streams.len()];
        let mut refusal: Option<(Instant, ClusterError)> = None;
        let higher = self.hello.index + 1..self.streams.len();
        while let Some(missing) = higher.clone().find(|&it| self.streams[it].is_none()) {
            let Ok((mut stream, _)) = self.listener.accept() else {
                let paused = self.pause(missing, "did not join");
                match &refusal {
                    Some((since, _)) if since.elapsed() > HANDSHAKE_TIMEOUT || paused.is_err() => {
                        break;
                    }
                    _ => paused?,
                }
                continue;
            };
            let Ok(hello) = receive::<Hello>(&mut stream) else {
                continue;
            };
            let is_awaited = higher.contains(&hello.index) && self.streams[hello.index].is_none();
            let twice = || format!("two processes were given the number {}", hello.index);
            if let Some(cause) = self
                .difference(&hello)
                .or_else(|| (!is_awaited).then(twice))
            {
                refusal.get_or_insert((Instant::now(), Invalid(cause)));
            }
            if is_awaited {
                (ports[hello.index], self.streams[hello.index]) = (hello.port, Some(stream));
            } else if let Some((_, refusal)) = &refusal {
                let _ = send(&mut stream, &Welcome::Err(refusal.clone()));
            }
        }
        refusal.map_or(Ok(ports), |(_, refusal)| Err(refusal))
    }

    fn difference(&self, other: &Hello) -> Option<String> {
        let mut work = self.hello.work.iter();
        let (key, own) = work.find(|&(key, own)| other.work.get(key) != Some(own))?;
        Some(format!(
            "the processes differ in their {key}: process {} has `{own}`, and process {} has `{}`",
            self.hello.index,
            other.index,
            other.work.get(key).map_or("none", String::as_str),
        ))
    }

    /// Waits a little for `process`, unless there is a reason to give up.
    fn pause(&mut self, process: usize, complaint: &str) -> Result<(), ClusterError> {
        for (index, child) in (1..).zip(&mut self.cluster.children.0) {
            if let Ok(Some(status)) = child.try_wait() {
                return Err(Missing(format!(
                    "process {index} ended before the search began ({status})"
                )));
            }
        }
        if self.stop.load(Ordering::Relaxed) {
            return Err(Missing("interrupted".to_owned()));
        } else if self.started.elapsed() > self.cluster.timeout {
            let (name, timeout) = (self.cluster.name(process), self.cluster.timeout);
            return Err(Missing(format!(
                "{name} is missing: it {complaint} within {timeout:?}"
            )));
        }
        std::thread::sleep(PAUSE);
        Ok(())
    }
}

fn send(stream: &mut TcpStream, handshake: &impl Serialize) -> io::Result<()> {
    let text = serde_json::to_vec(handshake)?;
    stream.write_all(&[&MAGIC[..], &(text.len() as u32).to_le_bytes(), &text].concat())
}

/// Reads no further than the handshake: what follows is timely's.
fn receive<T: DeserializeOwned>(stream: &mut TcpStream) -> io::Result<T> {
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(HANDSHAKE_TIMEOUT))?;
    let (mut magic, mut length) = ([0; MAGIC.len()], [0; 4]);
    stream.read_exact(&mut magic)?;
    stream.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if magic != MAGIC || length > LONGEST_HANDSHAKE {
        return Err(io::Error::other("it is not cohesim"));
    }
    let mut text = vec![0; length as usize];
    stream.read_exact(&mut text)?;
    Ok(serde_json::from_slice(&text)?)
}
