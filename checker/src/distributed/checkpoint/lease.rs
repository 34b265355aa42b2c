//! A lease on a checkpoint's folder, for file systems without `flock`, such as Lustre mounted
//! without it or NFS with no lock service.
//!
//! The lease is a file that only one run can create. It names its holder, which renews it while it
//! lives. A holder that was killed cannot remove it, so another run takes it over once that process
//! is known to be gone or has stopped renewing it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

use itertools::Itertools;

pub const LEASE: &str = "checkpoint.lock";
const RENEWAL: Duration = Duration::from_secs(10);
/// It leaves room for NFS's cached attributes, and for clocks that differ a little.
const TERM: Duration = Duration::from_secs(120);

pub struct Lease {
    path: PathBuf,
    /// The file's text: the host, the process and a random number.
    holder: String,
    /// Dropping it ends the renewals.
    _renewals: Sender<()>,
}

fn host() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

fn has_ended(process: &str) -> bool {
    #[cfg(unix)]
    if let Some(id) = process
        .parse()
        .ok()
        .filter(|&id| id > 0)
        .and_then(rustix::process::Pid::from_raw)
    {
        return rustix::process::test_kill_process(id) == Err(rustix::io::Errno::SRCH);
    }
    false
}

impl Lease {
    /// Who holds the lease on `folder`, unless nobody does any more.
    pub fn holder(folder: &Path) -> Option<String> {
        let path = folder.join(LEASE);
        let text = fs::read_to_string(&path).ok()?;
        let age = path.metadata().and_then(|it| it.modified()).ok()?.elapsed();
        match text.lines().next_tuple() {
            _ if age.is_ok_and(|age| age > TERM) => None,
            Some((on, process)) if on == host() && has_ended(process) => None,
            Some((on, process)) => Some(format!("process {process} on {on}")),
            None => Some("one that is starting".to_owned()),
        }
    }

    /// Takes the lease, unless another run holds it.
    pub fn take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(LEASE);
        if path.exists() && Self::holder(folder).is_none() {
            // If two runs take over at once, `confirm` stops the one whose file was removed.
            let _ = fs::remove_file(&path);
        }
        let mut file = match File::create_new(&path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Ok(None),
            file => file?,
        };
        let holder = format!(
            "{}\n{}\n{:x}\n",
            host(),
            std::process::id(),
            fastrand::u64(..)
        );
        let text = holder.clone();
        // A write sets the file's time by the server's clock, which every host sees alike.
        let mut renew = move || {
            file.rewind()?;
            file.write_all(text.as_bytes())?;
            file.sync_data()
        };
        renew().inspect_err(|_| _ = fs::remove_file(&path))?;
        let (_renewals, ended) = channel();
        let lease = Self {
            path,
            holder,
            _renewals,
        };
        std::thread::Builder::new().spawn(move || {
            while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                let _ = renew();
            }
        })?;
        Ok(Some(lease))
    }

    /// Fails if another run has taken the lease over, as one may from a run that was suspended.
    pub fn confirm(&self) -> io::Result<()> {
        match fs::read_to_string(&self.path) {
            Ok(holder) if holder == self.holder => Ok(()),
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(cause),
            _ => Err(io::Error::other("another run has taken it over")),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.confirm().is_ok() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    #[test]
    fn one_run_holds_a_lease_until_it_drops_it_or_stops_renewing_it() {
        let folder = tempfile::tempdir().unwrap();
        let take = || Lease::take(folder.path()).unwrap();
        drop(take().unwrap());
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);

        let first = take().unwrap();
        assert!(take().is_none() && first.confirm().is_ok());
        let file = File::options().write(true).open(&first.path).unwrap();
        file.set_modified(SystemTime::now() - 2 * TERM).unwrap();
        let second = take().unwrap();
        assert!(first.confirm().is_err());
        drop(first);
        assert!(second.confirm().is_ok());
    }

    #[test]
    #[cfg(unix)]
    fn a_holder_is_known_to_be_dead_only_on_its_own_host() {
        let folder = tempfile::tempdir().unwrap();
        for (on, is_free) in [(host(), true), ("elsewhere".to_owned(), false)] {
            fs::write(
                folder.path().join(LEASE),
                format!("{on}\n{}\n0\n", i32::MAX),
            )
            .unwrap();
            assert_eq!(Lease::take(folder.path()).unwrap().is_some(), is_free);
        }
    }
}
