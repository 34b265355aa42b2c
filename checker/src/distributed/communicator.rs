//! Collective operations among the processes that share a check, in the manner of MPI.
//!
//! A single process has a communicator too, so the same code serves both cases. Every call that
//! returns a `Result` is collective: all processes must make it, in the same order.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cohesim_cluster::Mesh;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::report::ProcessReport;
use crate::settings::Halt;

#[derive(Default)]
pub struct Communicator {
    mesh: Option<Mesh>,
    /// The states that this process has stored, over all searches.
    states: AtomicU64,
}

impl From<Mesh> for Communicator {
    fn from(mesh: Mesh) -> Self {
        Self {
            mesh: Some(mesh),
            ..Self::default()
        }
    }
}

impl Communicator {
    pub fn index(&self) -> usize {
        self.mesh.as_ref().map_or(0, |mesh| mesh.cluster().index())
    }

    pub fn size(&self) -> usize {
        self.mesh.as_ref().map_or(1, |mesh| mesh.cluster().size())
    }

    /// Sends one payload to each process, and gives one from each.
    pub fn all_to_all(&self, payloads: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Halt> {
        self.all_to_all_unless(payloads, None)
    }

    fn all_to_all_unless(
        &self,
        payloads: Vec<Vec<u8>>,
        interrupted: Option<&AtomicBool>,
    ) -> Result<Vec<Vec<u8>>, Halt> {
        let Some(mesh) = &self.mesh else {
            return Ok(payloads);
        };
        let halt = || {
            self.loss()
                .map_or(Halt::Interrupted, |loss| Halt::Failed(loss.to_owned()))
        };
        mesh.all_to_all(payloads, interrupted).ok_or_else(halt)
    }

    /// Gives every process's value to all.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Halt> {
        if self.mesh.is_none() {
            return Ok(vec![own]);
        }
        let payloads = self.all_to_all(vec![to_json(&own)?; self.size()])?;
        payloads.iter().map(|payload| from_json(payload)).collect()
    }

    /// Gives the first process's value to all.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<T, Halt> {
        self.broadcast_unless(own, None)
    }

    /// A broadcast for which the wait may be long, so that the receivers abort once they are
    /// `interrupted`.
    pub fn broadcast_unless<T: Serialize + DeserializeOwned>(
        &self,
        own: T,
        interrupted: Option<&AtomicBool>,
    ) -> Result<T, Halt> {
        match (self.size(), self.index()) {
            (1, _) => Ok(own),
            (size, 0) => self.all_to_all(vec![to_json(&own)?; size]).map(|_| own),
            (size, _) => {
                from_json(&self.all_to_all_unless(vec![Vec::new(); size], interrupted)?[0])
            }
        }
    }

    /// Whether any process has more to do, or else why all must halt.
    pub fn all_reduce(&self, has_more: Result<bool, Halt>) -> Result<bool, Halt> {
        reduce_or(self.all_gather(has_more)?)
    }

    /// Stops the others from waiting for this process.
    pub fn abort(&self) {
        self.mesh.iter().for_each(Mesh::abort);
    }

    /// Which process was lost and how, if any was.
    pub fn loss(&self) -> Option<&str> {
        self.mesh.as_ref()?.loss()
    }

    pub fn add_states(&self, states: u64) {
        self.states.fetch_add(states, Ordering::Relaxed);
    }

    /// What each process has done. It is empty without a cluster.
    pub fn process_reports(&self) -> Result<Vec<ProcessReport>, Halt> {
        self.mesh.as_ref().map_or(Ok(Vec::new()), |mesh| {
            self.all_gather(ProcessReport {
                states: self.states.load(Ordering::Relaxed),
                bytes_sent: mesh.bytes_sent(),
            })
        })
    }
}

pub fn reduce_or(answers: Vec<Result<bool, Halt>>) -> Result<bool, Halt> {
    (answers.into_iter()).try_fold(false, |any, has_more| Ok(any | has_more?))
}

fn to_json(value: &impl Serialize) -> Result<Vec<u8>, Halt> {
    serde_json::to_vec(value).map_err(|_| corrupt_payload())
}

fn from_json<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Halt> {
    serde_json::from_slice(payload).map_err(|_| corrupt_payload())
}

/// The compact encoding, for what is sent in every round or stored with states.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("numbers and lists of known length always encode")
}

pub fn corrupt_payload() -> Halt {
    Halt::Failed("a message between the processes was garbled".to_owned())
}
