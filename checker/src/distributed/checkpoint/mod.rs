//! Checkpoint and restart: a check's progress on disk.
//!
//! A checkpoint is a folder of two files. One holds the states of the search that is under way, and
//! only grows. The other is a [`Manifest`], which says how much of the first counts and is replaced
//! atomically. So whenever a run ends, and however, the last commit is whole.

mod lease;
mod manifest;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cohesim_protocols::Shape;
use fs4::TryLockError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::Xxh3;

pub use manifest::{SEARCHES, SavedLevels};

use crate::report::CheckError;
use crate::settings::Halt;
use lease::{LEASE, Lease};
use manifest::{MANIFEST, Manifest, SavedSearch, hex};

const NEXT_MANIFEST: &str = "checkpoint.json.new";
const STATES: &str = "states.bin";

/// Where a check saves its progress, and how often.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkpoint {
    /// It must be new or empty, or hold a checkpoint of the same check.
    pub folder: PathBuf,
    /// A search saves at the end of the first level after this long.
    pub every: Duration,
}

impl Checkpoint {
    /// A checkpoint that is saved every minute.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            every: Duration::from_secs(60),
        }
    }
}

/// Some states of one level. On disk the batch follows three little-endian 64-bit numbers: the
/// depth, the writer and the batch's length.
pub struct Record {
    pub depth: usize,
    /// The process that encoded the batch. Each has its own ids.
    pub writer: usize,
    pub batch: Vec<u8>,
}

/// An open checkpoint, which no other run can open.
pub struct OpenCheckpoint {
    settings: Checkpoint,
    manifest: Manifest,
    /// It is locked, unless the file system has no locks. Then there is a lease.
    states: File,
    lease: Option<Lease>,
    /// How far the states have been read back, how far they have been written, and their checksum.
    read: u64,
    written: u64,
    checksum: Box<Xxh3>,
    last_save: Instant,
    /// Whether any result or level was taken from the checkpoint.
    pub has_resumed: bool,
    /// What is added to the name of each stage, where a check has the same stages at several values.
    pub suffix: String,
}

impl OpenCheckpoint {
    /// Opens or creates a checkpoint. A folder that is refused stays as it was.
    pub fn open(settings: Checkpoint, work: BTreeMap<String, String>) -> Result<Self, CheckError> {
        let folder = settings.folder.clone();
        Self::try_open(settings, work).map_err(|refusal| CheckError::Checkpoint {
            folder,
            cause: match refusal {
                Refusal::Unfit(cause) => cause,
                Refusal::Io(cause) => format!("cannot be used: {cause}"),
            },
        })
    }

    fn try_open(settings: Checkpoint, work: BTreeMap<String, String>) -> Result<Self, Refusal> {
        let (folder, unfit) = (&settings.folder, |cause: &str| {
            Err(Refusal::Unfit(cause.to_owned()))
        });
        if folder.is_file() {
            return unfit("is a file, and must be a folder");
        }
        fs::create_dir_all(folder)?;
        let is_new = !folder.join(MANIFEST).try_exists()?;
        for entry in fs::read_dir(folder)?.filter(|_| is_new) {
            let name = entry?.file_name();
            // A file system of its own starts with `lost+found`.
            if ![MANIFEST, NEXT_MANIFEST, STATES, LEASE, "lost+found"]
                .iter()
                .any(|own| name == *own)
            {
                let name = name.display();
                return unfit(&format!(
                    "holds other files, such as `{name}`; give a new or empty folder"
                ));
            }
        }
        let mut open = File::options();
        let states = match open
            .read(true)
            .write(true)
            .create(is_new)
            .open(folder.join(STATES))
        {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return unfit(&format!("is damaged: {STATES} is missing"));
            }
            states => states?,
        };
        let lease = exclude_others(folder, fs4::FileExt::try_lock(&states))?;
        let manifest = match fs::read(folder.join(MANIFEST)) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => None,
            text => Some(Manifest::read(&text?).map_err(Refusal::Unfit)?),
        };
        if let Some(difference) = manifest.as_ref().and_then(|it| it.difference(&work)) {
            return unfit(&difference);
        } else if manifest.is_none() && states.metadata()?.len() != 0 {
            return unfit(&format!("is damaged: {MANIFEST} is missing"));
        }
        let manifest = match manifest {
            Some(manifest) if manifest.searches > SEARCHES => {
                return unfit("is from a later version");
            }
            Some(manifest) if manifest.searches < SEARCHES => {
                tracing::warn!(
                    "the checkpoint is from searches that have since been corrected, so they are made again"
                );
                None
            }
            manifest => manifest,
        };
        let is_new = manifest.is_none();
        let mut this = Self {
            settings,
            manifest: manifest.unwrap_or(Manifest::new(work)),
            states,
            lease,
            read: 0,
            written: 0,
            checksum: Box::default(),
            last_save: Instant::now(),
            has_resumed: false,
            suffix: String::new(),
        };
        match is_new {
            true => this.commit()?,
            false => this.verify()?,
        }
        Ok(this)
    }

    fn verify(&mut self) -> Result<(), Refusal> {
        let Some(search) = &self.manifest.search else {
            return Ok(());
        };
        let mut states = io::BufReader::with_capacity(1 << 20, (&self.states).take(search.bytes));
        self.written = io::copy(&mut states, &mut *self.checksum)?;
        let damage = if self.written < search.bytes {
            format!("has {} of its {} bytes", self.written, search.bytes)
        } else if hex(self.checksum.digest()) != search.checksum {
            "fails its checksum".to_owned()
        } else {
            return Ok(());
        };
        Err(Refusal::Unfit(format!("is damaged: {STATES} {damage}")))
    }

    pub fn is_due(&self) -> bool {
        self.last_save.elapsed() >= self.settings.every
    }

    /// The result of a stage, if it has passed.
    pub fn passed_result<T: DeserializeOwned>(&mut self, stage: &str) -> Option<T> {
        let result = T::deserialize(
            self.manifest
                .passed
                .get(&(stage.to_owned() + &self.suffix))?,
        )
        .ok()?;
        self.has_resumed = true;
        Some(result)
    }

    /// Commits the result of a stage. No search is under way then, so the saved states are dropped.
    pub fn record_pass(&mut self, stage: &str, result: &impl Serialize) -> Result<(), Halt> {
        let save = |this: &mut Self| {
            (this.manifest.passed).insert(
                stage.to_owned() + &this.suffix,
                serde_json::to_value(result)?,
            );
            (this.manifest.search, this.read, this.written) = (None, 0, 0);
            this.checksum.reset();
            this.commit()?;
            this.states.set_len(0)
        };
        save(self).map_err(|cause| self.failure("saved", &cause))
    }

    /// How far the search of `shape` has come.
    pub fn levels(&mut self, shape: Shape) -> SavedLevels {
        let search = self.manifest.search.as_ref();
        let search = search.filter(|search| search.shape == shape.to_string());
        self.has_resumed |= search.is_some();
        search
            .map(|search| search.levels.clone())
            .unwrap_or_default()
    }

    /// The next record, if it is of this level.
    pub fn next_record(&mut self, depth: usize) -> Result<Option<Record>, Halt> {
        let next = |this: &mut Self| {
            let mut heading = [[0; 8]; 3];
            if this.read >= this.written {
                return Ok(None);
            }
            this.states.seek(SeekFrom::Start(this.read))?;
            this.states.read_exact(heading.as_flattened_mut())?;
            let [own_depth, writer, length] = heading.map(u64::from_le_bytes);
            if own_depth != depth as u64 {
                return Ok(None);
            }
            let (writer, mut batch) = (writer as usize, Vec::new());
            (&this.states).take(length).read_to_end(&mut batch)?;
            this.read = this.states.stream_position()?;
            Ok(Some(Record {
                depth,
                writer,
                batch,
            }))
        };
        next(self).map_err(|cause| self.failure("read", &cause))
    }

    /// Writes a record, which counts only once its level is committed.
    pub fn append(&mut self, record: &Record) -> Result<(), Halt> {
        let heading = [record.depth, record.writer, record.batch.len()];
        let heading = heading.map(|number| (number as u64).to_le_bytes());
        let append = |this: &mut Self| {
            this.confirm_lease()?;
            this.states.seek(SeekFrom::Start(this.written))?;
            for bytes in [heading.as_flattened(), &record.batch] {
                this.states.write_all(bytes)?;
                this.checksum.update(bytes);
                this.written += bytes.len() as u64;
            }
            Ok(())
        };
        append(self).map_err(|cause| self.failure("saved", &cause))
    }

    pub fn commit_levels(&mut self, shape: Shape, levels: SavedLevels) -> Result<(), Halt> {
        self.manifest.search = Some(SavedSearch {
            shape: shape.to_string(),
            levels,
            bytes: self.written,
            checksum: hex(self.checksum.digest()),
        });
        let trimmed = (self.confirm_lease()).and_then(|()| self.states.set_len(self.written));
        let synced = trimmed.and_then(|()| self.states.sync_all());
        (synced.and_then(|()| self.commit())).map_err(|cause| self.failure("saved", &cause))
    }

    fn confirm_lease(&self) -> io::Result<()> {
        self.lease.iter().try_for_each(Lease::confirm)
    }

    fn commit(&mut self) -> io::Result<()> {
        self.confirm_lease()?;
        let folder = &self.settings.folder;
        let mut next = File::create(folder.join(NEXT_MANIFEST))?;
        next.write_all(&self.manifest.write()?)?;
        next.sync_all()?;
        fs::rename(folder.join(NEXT_MANIFEST), folder.join(MANIFEST))?;
        // Some file systems cannot sync a folder, and the new name then lasts as well as it can.
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        self.last_save = Instant::now();
        Ok(())
    }

    fn failure(&self, action: &str, cause: &io::Error) -> Halt {
        Halt::Failed(format!(
            "the checkpoint in {} could not be {action}: {cause}; the last one saved is intact",
            self.settings.folder.display()
        ))
    }
}

/// Keeps other runs out of `folder`, given the outcome of locking its states. A lease counts even
/// where locks work, since another host may have mounted the folder without them.
fn exclude_others(
    folder: &Path,
    locked: Result<(), TryLockError>,
) -> Result<Option<Lease>, Refusal> {
    let in_use = |detail| Refusal::Unfit(format!("is in use by another run{detail}"));
    let leased = |holder: String| in_use(format!(" ({holder}); if that has ended, delete {LEASE}"));
    match (locked, Lease::holder(folder)) {
        (Err(TryLockError::WouldBlock), _) => Err(in_use(String::new())),
        (_, Some(holder)) => Err(leased(holder)),
        (Ok(()), None) => Ok(None),
        (Err(TryLockError::Error(_)), None) => {
            (Lease::take(folder)?.map(Some)).ok_or_else(|| in_use(String::new()))
        }
    }
}

enum Refusal {
    Unfit(String),
    Io(io::Error),
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_keeps_others_out_where_locks_fail() {
        let folder = tempfile::tempdir().unwrap();
        let no_locks = || Err(TryLockError::Error(ErrorKind::Unsupported.into()));
        let open = || OpenCheckpoint::open(Checkpoint::new(folder.path()), BTreeMap::new());
        let lease = exclude_others(folder.path(), no_locks()).ok().flatten();
        assert!(lease.is_some() && exclude_others(folder.path(), no_locks()).is_err());
        assert!(open().is_err_and(|it| it.to_string().contains("in use by another run (process")));
        drop(lease);

        let mut this = open().unwrap();
        this.lease = exclude_others(folder.path(), no_locks()).ok().flatten();
        this.record_pass("first", &1).unwrap();
        fs::write(folder.path().join(LEASE), "elsewhere\n1\n0\n").unwrap();
        assert!(this.record_pass("second", &2).is_err());
    }

    #[test]
    fn results_count_only_for_the_searches_that_found_them() {
        for (searches, recalled) in [
            (SEARCHES - 1, Some(None)),
            (SEARCHES, Some(Some(7))),
            (SEARCHES + 1, None),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let open = || OpenCheckpoint::open(Checkpoint::new(folder.path()), BTreeMap::new());
            let mut this = open().unwrap();
            this.manifest.searches = searches;
            this.record_pass("stage", &7).unwrap();
            drop(this);
            assert_eq!(
                open().ok().map(|mut it| it.passed_result("stage")),
                recalled
            );
        }
    }
}
