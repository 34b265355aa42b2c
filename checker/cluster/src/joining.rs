//! Rendezvous: connecting every process to every other, within a deadline.
//!
//! All first connect to process 0, which compares their work with its own and tells them each
//! other's ports. Then each connects to those with lower numbers. Timely's own start-up would wait
//! for ever. Both ends of each connection prove the cluster's secret before either is believed.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::channel::{Channel, ChannelError, End};
use crate::descriptors::require_descriptors;
use crate::error::ClusterError::{self, Invalid, Missing};
use crate::mesh::Mesh;
use crate::roster::Cluster;

const PAUSE: Duration = Duration::from_millis(5);
/// How long a connection may take, and how long a refusal waits for others to get it.
const PATIENCE: Duration = Duration::from_secs(2);
/// How many connections are made, and how many accepted, between two looks at the others.
const AT_ONCE: usize = 16;
/// Past this many callers that have proved nothing, the oldest is dropped. A peer calls again.
const MOST_UNPROVED: usize = 64;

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
    require_descriptors(&listener, cluster.size())?;
    let mut joiner = Joiner {
        key: cluster.secret.key()?,
        channels: (0..cluster.size()).map(|_| None).collect(),
        ports: vec![port; cluster.size()],
        callers: VecDeque::new(),
        turned_away: 0,
        refusal: None,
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
    let sockets = (joiner.channels.into_iter()).map(|it| Some(Arc::new(it?.into_stream())));
    Mesh::start(joiner.cluster, sockets.collect(), Arc::clone(stop))
        .map_err(|cause| Missing(format!("the links could not be set up: {cause}")))
}

struct Joiner<'a> {
    cluster: Cluster,
    key: [u8; 32],
    listener: TcpListener,
    hello: Hello,
    /// By process, its channel once it has joined, and the port on which it listens.
    channels: Vec<Option<Channel>>,
    ports: Vec<u16>,
    /// The accepted connections that have yet to say who they are, the oldest first.
    callers: VecDeque<Channel>,
    /// How many callers had the wrong secret.
    turned_away: usize,
    /// Why the cluster cannot form, and since when that is known.
    refusal: Option<(Instant, ClusterError)>,
    started: Instant,
    stop: &'a AtomicBool,
}

/// A connection that this process is to make.
struct Call {
    process: usize,
    addresses: Vec<SocketAddr>,
    channel: Option<Channel>,
    /// When to try next, and what went wrong the last time.
    due: Instant,
    complaint: String,
}

impl Joiner<'_> {
    fn lead(&mut self) -> Result<(), ClusterError> {
        let met = self.meet(0..0, 1..self.channels.len());
        let welcome: Welcome = met.map(|()| self.ports.clone());
        for channel in self.channels.iter_mut().flatten() {
            // A process that has gone by now is noticed as soon as the mesh runs.
            let _ = channel.send(&welcome);
        }
        welcome.map(drop)
    }

    fn follow(&mut self) -> Result<(), ClusterError> {
        self.meet(0..1, 0..0)?;
        // Process 0 knows who is missing, so its deadline should pass first.
        self.started = Instant::now() + 2 * PATIENCE;
        let ports = loop {
            match self.channels[0].as_mut().map(Channel::receive::<Welcome>) {
                Some(Ok(Some(welcome))) => break welcome?,
                Some(Err(cause)) => {
                    return Err(Missing(format!(
                        "{} hung up: {cause}",
                        self.cluster.name(0)
                    )));
                }
                Some(Ok(None)) | None => self.pause(0, "did not answer")?,
            }
        };
        (self.cluster.hosts.iter_mut().zip(ports)).for_each(|(host, port)| host.port = port);
        self.started = Instant::now();
        self.meet(
            1..self.hello.index,
            self.hello.index + 1..self.channels.len(),
        )
    }

    /// Calls the `lower` processes and answers the `higher` ones, until each has a channel. Both go on
    /// at once, since a handshake needs its other end to be listening.
    fn meet(&mut self, lower: Range<usize>, higher: Range<usize>) -> Result<(), ClusterError> {
        let mut calls = (lower.map(|it| self.plan_call(it))).collect::<Result<Vec<_>, _>>()?;
        loop {
            for call in calls.iter_mut().take(AT_ONCE) {
                self.advance(call)?;
            }
            calls.retain(|call| self.channels[call.process].is_none());
            if !higher.is_empty() {
                self.accept_callers();
                self.hear_callers(&higher);
            }
            let absent = higher.clone().find(|&it| self.channels[it].is_none());
            let paused = match (calls.first(), absent) {
                (Some(call), _) => self.pause(call.process, &call.complaint),
                (None, Some(absent)) => self.pause(absent, "did not join"),
                (None, None) => break,
            };
            match &self.refusal {
                Some((since, _)) if since.elapsed() > PATIENCE || paused.is_err() => break,
                _ => paused?,
            }
        }
        self.refusal
            .take()
            .map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    fn plan_call(&self, process: usize) -> Result<Call, ClusterError> {
        let (host, name) = (&self.cluster.hosts[process], self.cluster.name(process));
        let addresses = ((&*host.name, host.port).to_socket_addrs())
            .map_err(|cause| Invalid(format!("{name} cannot be found: {cause}")))?;
        Ok(Call {
            process,
            addresses: addresses.collect(),
            channel: None,
            due: Instant::now(),
            complaint: "did not answer".to_owned(),
        })
    }

    /// Takes a call as far as it can go now. One that breaks is made again later.
    fn advance(&mut self, call: &mut Call) -> Result<(), ClusterError> {
        let name = || self.cluster.name(call.process);
        let channel = match call.channel.take() {
            Some(channel) => Ok(channel),
            None if Instant::now() < call.due => return Ok(()),
            None => match connect(&call.addresses) {
                Ok(stream) => Channel::new(stream, End::Caller, &self.key),
                // In a local cluster each process listens before any connects to it, so this one
                // must have died.
                Err(cause) if self.cluster.is_local => {
                    return Err(Missing(format!("{} has gone: {cause}", name())));
                }
                Err(cause) => Err(cause.into()),
            },
        };
        let greeted = channel.and_then(|mut channel| {
            if channel.prove()? {
                channel.send(&self.hello)?;
            }
            Ok(channel)
        });
        match greeted {
            Ok(channel) if channel.is_proved() => self.channels[call.process] = Some(channel),
            Ok(channel) => call.channel = Some(channel),
            Err(ChannelError::WrongSecret) => {
                let file = self.cluster.secret.file();
                let advice = file.map(|it| format!("; every host needs the same {}", it.display()));
                let (name, advice) = (name(), advice.unwrap_or_default());
                return Err(Invalid(format!(
                    "{name} does not have this process's secret{advice}"
                )));
            }
            Err(ChannelError::Broken(cause)) => {
                call.complaint = format!("could not be reached ({cause})");
                call.due = Instant::now() + 10 * PAUSE;
            }
        }
        Ok(())
    }

    fn accept_callers(&mut self) {
        for _ in 0..AT_ONCE {
            let is_crowded = match self.listener.accept() {
                Ok((stream, _)) => {
                    match Channel::new(stream, End::Listener, &self.key) {
                        Ok(channel) => self.callers.push_back(channel),
                        Err(cause) => self.turn_away(&cause),
                    }
                    self.callers.iter().filter(|it| !it.is_proved()).count() > MOST_UNPROVED
                }
                Err(cause) if cause.kind() == ErrorKind::WouldBlock => return,
                // Strangers may be holding the last file descriptors.
                Err(_) => true,
            };
            if is_crowded && let Some(oldest) = self.callers.iter().position(|it| !it.is_proved()) {
                self.callers.remove(oldest);
            }
        }
    }

    fn turn_away(&mut self, cause: &ChannelError) {
        self.turned_away += usize::from(matches!(cause, ChannelError::WrongSecret));
    }

    /// Admits the callers that have proved the secret and said that they are `awaited`.
    fn hear_callers(&mut self, awaited: &Range<usize>) {
        for mut channel in std::mem::take(&mut self.callers) {
            match channel.receive::<Hello>() {
                Ok(Some(hello)) => self.admit(&hello, channel, awaited),
                Ok(None) => self.callers.push_back(channel),
                Err(cause) => self.turn_away(&cause),
            }
        }
    }

    fn admit(&mut self, hello: &Hello, mut channel: Channel, awaited: &Range<usize>) {
        let is_awaited = awaited.contains(&hello.index) && self.channels[hello.index].is_none();
        let twice = || format!("two processes were given the number {}", hello.index);
        if let Some(cause) = self.difference(hello).or_else(|| (!is_awaited).then(twice)) {
            self.refusal.get_or_insert((Instant::now(), Invalid(cause)));
        }
        if is_awaited {
            (self.ports[hello.index], self.channels[hello.index]) = (hello.port, Some(channel));
        } else if let Some((_, refusal)) = &self.refusal {
            let _ = channel.send(&Welcome::Err(refusal.clone()));
        }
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
            let strangers = match self.turned_away {
                0 => String::new(),
                count => format!("; callers turned away for want of the secret: {count}"),
            };
            return Err(Missing(format!(
                "{name} is missing: it {complaint} within {timeout:?}{strangers}"
            )));
        }
        std::thread::sleep(PAUSE);
        Ok(())
    }
}

fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut cause = io::Error::from(ErrorKind::NotFound);
    for address in addresses {
        match TcpStream::connect_timeout(address, PATIENCE) {
            // Connecting to a local port on which nobody listens can connect a socket to itself.
            Ok(stream) if stream.local_addr().ok() == Some(*address) => {}
            Ok(stream) => return Ok(stream),
            Err(error) => cause = error,
        }
    }
    Err(cause)
}
