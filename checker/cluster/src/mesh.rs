//! All-to-all exchange in bulk-synchronous rounds, as a timely dataflow.
//!
//! A round is a span of timestamps. Payloads are routed by their receivers, and a round is over
//! when the frontier has passed it. One thread drives the dataflow, so heartbeats go on while
//! others compute.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, TryRecvError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::Thread;
use std::time::{Duration, Instant};

use serde_bytes::ByteBuf;
use timely::WorkerConfig;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::{AllocatorBuilder, Hooks, WorkerGuards, initialize_from};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;

use crate::link::{Health, Link};
use crate::roster::Cluster;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How often a waiting thread checks for an interruption or a broken link.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The timestamps of a round. Only a new timestamp makes timely send at once, so each heartbeat
/// takes one.
const TICKS: u64 = 1 << 28;

/// One payload for each process. An empty one is not sent.
type Payloads = Vec<Vec<u8>>;
/// The receiver, the sender, the round and the payload. A heartbeat's payload is empty.
type Envelope = (usize, usize, u64, ByteBuf);

/// One process's end of a running cluster. Dropping it waits for the others to drop theirs, unless
/// it is broken.
pub struct Mesh {
    cluster: Cluster,
    health: Arc<Health>,
    outgoing: Option<Sender<Payloads>>,
    incoming: Mutex<Receiver<Payloads>>,
    driver: Thread,
    /// Dropping it waits for the threads.
    threads: Mutex<Option<WorkerGuards<()>>>,
}

impl Mesh {
    pub(crate) fn start(
        cluster: Cluster,
        sockets: Vec<Option<Arc<TcpStream>>>,
        stop: Arc<AtomicBool>,
    ) -> io::Result<Self> {
        let health = Arc::new(Health {
            broken: Default::default(),
            stop,
            bytes_sent: Default::default(),
        });
        let link = |(peer, socket): (usize, &Option<Arc<TcpStream>>)| {
            let link = |socket| Link::new(socket, &cluster.name(peer), &health);
            socket.as_ref().map(link).transpose()
        };
        let links = sockets
            .iter()
            .enumerate()
            .map(link)
            .collect::<io::Result<_>>()?;
        let hooks = Hooks::default();
        let alone = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
        let (builders, link_threads) =
            initialize_networking_from_sockets(alone, links, cluster.index, 1, hooks)?;
        let builders = builders.into_iter().map(AllocatorBuilder::Tcp).collect();
        let ((outgoing, to_send), (received, incoming)) = (channel(), channel());
        let (own_health, ends) = (Arc::clone(&health), Mutex::new(Some((to_send, received))));
        let threads = initialize_from(builders, Box::new(link_threads), move |allocator| {
            // Without a timer the worker would never park.
            let mut worker = Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()));
            if let Some((to_send, received)) = ends.lock().ok().and_then(|mut ends| ends.take()) {
                drive(&mut worker, &to_send, received, &own_health);
            }
            if own_health.broken.get().is_some() {
                // The others should learn of the first break before they learn of this one.
                std::thread::sleep(4 * POLL_INTERVAL);
                for socket in sockets.iter().flatten() {
                    let _ = socket.shutdown(Shutdown::Both);
                }
            }
        })
        .map_err(io::Error::other)?;
        Ok(Self {
            cluster,
            health,
            outgoing: Some(outgoing),
            incoming: Mutex::new(incoming),
            driver: threads.guards()[0].thread().clone(),
            threads: Mutex::new(Some(threads)),
        })
    }

    /// Who takes part.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// Sends one payload to each process, and gives one from each. `None` if the mesh breaks first,
    /// which it is made to if `gives_up` is set.
    pub fn all_to_all(
        &self,
        payloads: Payloads,
        gives_up: Option<&AtomicBool>,
    ) -> Option<Payloads> {
        let incoming = self.incoming.lock().unwrap_or_else(PoisonError::into_inner);
        self.outgoing.as_ref()?.send(payloads).ok()?;
        self.driver.unpark();
        loop {
            match incoming.recv_timeout(POLL_INTERVAL) {
                Ok(payloads) => return Some(payloads),
                Err(RecvTimeoutError::Disconnected) => return None,
                Err(_) if gives_up.is_some_and(|it| it.load(Ordering::Relaxed)) => self.abort(),
                Err(_) => {}
            }
        }
    }

    /// Breaks the mesh, so that nobody waits for this process.
    pub fn abort(&self) {
        let _ = self.health.broken.set(None);
    }

    /// Which process was lost and how, if that is what broke the mesh.
    pub fn loss(&self) -> Option<&str> {
        self.health.broken.get()?.as_deref()
    }

    /// All that this process has written to its links, timely's own messages included.
    pub fn bytes_sent(&self) -> u64 {
        self.health.bytes_sent.load(Ordering::Relaxed)
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort();
        }
        self.outgoing = None;
        self.driver.unpark();
        self.threads = Mutex::new(None);
    }
}

#[derive(Default)]
struct Inbox {
    /// The payloads by round, with their senders. Those of the next round may come early.
    payloads: BTreeMap<u64, Vec<(usize, ByteBuf)>>,
    /// The first timestamp for which more may come.
    frontier: u64,
}

/// Runs until every process has closed its end, or the mesh breaks.
fn drive(
    worker: &mut Worker,
    to_send: &Receiver<Payloads>,
    received: Sender<Payloads>,
    health: &Health,
) {
    let (here, size) = (worker.index(), worker.peers());
    let inbox = Rc::new(RefCell::new(Inbox::default()));
    let mut input = InputHandle::<u64, CapacityContainerBuilder<Vec<Envelope>>>::new();
    worker.dataflow(|scope| {
        let (inbox, by_address) = (
            Rc::clone(&inbox),
            Exchange::new(|it: &Envelope| it.0 as u64),
        );
        (input.to_stream(scope)).sink(by_address, "Inbox", move |(arrivals, frontier)| {
            let mut inbox = inbox.borrow_mut();
            arrivals.for_each(|_, envelopes| {
                for (_, from, round, payload) in envelopes.drain(..).filter(|it| !it.3.is_empty()) {
                    inbox
                        .payloads
                        .entry(round)
                        .or_default()
                        .push((from, payload));
                }
            });
            inbox.frontier = frontier.frontier().first().copied().unwrap_or(u64::MAX);
        });
    });
    let (mut round, mut last_beat) = (0, Instant::now());
    // The payloads of the round that has been sent and is not over.
    let mut open: Option<Payloads> = None;
    while health.broken.get().is_none() {
        match to_send.try_recv() {
            Ok(mut payloads) => {
                for to in (0..size).filter(|&to| to != here) {
                    let payload = std::mem::take(&mut payloads[to]);
                    if !payload.is_empty() {
                        input.send((to, here, round, payload.into()));
                    }
                }
                round += 1;
                input.advance_to(round * TICKS);
                open = Some(payloads);
            }
            Err(TryRecvError::Empty) if last_beat.elapsed() > HEARTBEAT => {
                (0..size).for_each(|to| input.send((to, here, round, ByteBuf::new())));
                input.advance_to(input.time() + 1);
                last_beat = Instant::now();
            }
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => break,
        }
        worker.step_or_park(Some(POLL_INTERVAL));
        let mut inbox = inbox.borrow_mut();
        if let Some(mut payloads) = open.take_if(|_| inbox.frontier >= round * TICKS) {
            for (from, payload) in inbox.payloads.remove(&(round - 1)).unwrap_or_default() {
                payloads[from] = payload.into_vec();
            }
            let _ = received.send(payloads);
        }
    }
    drop((input, received));
    while health.broken.get().is_none() && worker.step_or_park(Some(POLL_INTERVAL)) {}
}
