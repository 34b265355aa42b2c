//! The processes that share a check. One alone is a team too, so the same code serves both.
//!
//! Every call that returns a `Result` is a meeting: all processes must make it, in the same order.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cohesim_cluster::Mesh;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::report::Share;
use crate::settings::Halt;

#[derive(Default)]
pub struct Team {
    mesh: Option<Mesh>,
    /// Those that this process has stored, over all searches.
    states: AtomicU64,
}

impl From<Mesh> for Team {
    fn from(mesh: Mesh) -> Self {
        Self {
            mesh: Some(mesh),
            ..Self::default()
        }
    }
}

impl Team {
    pub fn index(&self) -> usize {
        self.mesh.as_ref().map_or(0, |mesh| mesh.cluster().index())
    }

    pub fn size(&self) -> usize {
        self.mesh.as_ref().map_or(1, |mesh| mesh.cluster().size())
    }

    /// Sends one letter to each process, and gives one from each.
    pub fn exchange(&self, letters: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>, Halt> {
        self.exchange_unless(letters, None)
    }

    fn exchange_unless(
        &self,
        letters: Vec<Vec<u8>>,
        interrupted: Option<&AtomicBool>,
    ) -> Result<Vec<Vec<u8>>, Halt> {
        let Some(mesh) = &self.mesh else {
            return Ok(letters);
        };
        let halt = || {
            self.loss()
                .map_or(Halt::Interrupted, |loss| Halt::Failed(loss.to_owned()))
        };
        mesh.exchange(letters, interrupted).ok_or_else(halt)
    }

    /// Every process's value.
    pub fn gather<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<Vec<T>, Halt> {
        if self.mesh.is_none() {
            return Ok(vec![own]);
        }
        let letters = self.exchange(vec![write(&own)?; self.size()])?;
        letters.iter().map(|letter| read(letter)).collect()
    }

    /// The first process's value.
    pub fn hear<T: Serialize + DeserializeOwned>(&self, own: T) -> Result<T, Halt> {
        self.hear_unless(own, None)
    }

    /// The same where the wait may be long, so that the others leave once they are `interrupted`.
    pub fn hear_unless<T: Serialize + DeserializeOwned>(
        &self,
        own: T,
        interrupted: Option<&AtomicBool>,
    ) -> Result<T, Halt> {
        match (self.size(), self.index()) {
            (1, _) => Ok(own),
            (size, 0) => self.exchange(vec![write(&own)?; size]).map(|_| own),
            (size, _) => read(&self.exchange_unless(vec![Vec::new(); size], interrupted)?[0]),
        }
    }

    /// Whether any process has more to do, or else why all must halt.
    pub fn agree(&self, has_more: Result<bool, Halt>) -> Result<bool, Halt> {
        agreement(self.gather(has_more)?)
    }

    /// Stops the others from waiting for this process.
    pub fn leave(&self) {
        self.mesh.iter().for_each(Mesh::leave);
    }

    /// Which process was lost and how, if any was.
    pub fn loss(&self) -> Option<&str> {
        self.mesh.as_ref()?.loss()
    }

    pub fn count(&self, states: u64) {
        self.states.fetch_add(states, Ordering::Relaxed);
    }

    /// What each process has done; nothing without a cluster.
    pub fn shares(&self) -> Result<Vec<Share>, Halt> {
        self.mesh.as_ref().map_or(Ok(Vec::new()), |mesh| {
            self.gather(Share {
                states: self.states.load(Ordering::Relaxed),
                bytes_sent: mesh.bytes_sent(),
            })
        })
    }
}

pub fn agreement(answers: Vec<Result<bool, Halt>>) -> Result<bool, Halt> {
    (answers.into_iter()).try_fold(false, |any, has_more| Ok(any | has_more?))
}

fn write(value: &impl Serialize) -> Result<Vec<u8>, Halt> {
    serde_json::to_vec(value).map_err(|_| garbled())
}

fn read<T: DeserializeOwned>(letter: &[u8]) -> Result<T, Halt> {
    serde_json::from_slice(letter).map_err(|_| garbled())
}

/// The compact encoding, for what is sent in every round or stored with states.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("numbers and lists of known length always encode")
}

pub fn garbled() -> Halt {
    Halt::Failed("a message between the processes was garbled".to_owned())
}
