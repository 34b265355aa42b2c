//! The folder of certificates and recorded failures.
//!
//! Losing a certificate costs only time. Losing a failure would leave a refuted protocol certified,
//! so a failure that the folder cannot take goes to a spare folder, and every lookup tries those too.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{self, Path, PathBuf};

use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Clone, Copy)]
pub struct Cache<'a>(pub &'a Path);

impl Cache<'_> {
    /// Writes a file of the cache, whole or not at all.
    pub fn store(self, name: &str, value: &impl Serialize) -> io::Result<()> {
        write_whole(self.0, name, value)
    }

    /// Writes a file that must not be lost, and warns if the cache itself could not take it.
    /// `subject` says what the file is.
    pub fn keep(self, subject: &str, name: &str, value: &impl Serialize) {
        let Err(error) = self.store(name, value) else {
            return;
        };
        let _ = create_private(&private_temporary_folder());
        let mut spares = self.spare_folders().into_iter();
        let kept = spares.find(|spare| write_whole(spare, name, value).is_ok());
        // A full disk may still have room for a name, which is enough to be found.
        let is_named_in = |folder: &PathBuf| File::create(folder.join(name)).is_ok();
        let fault = format!("the cache {} cannot be written: {error}", self.0.display());
        match kept.or_else(|| self.folders().find(is_named_in)) {
            Some(folder) => tracing::warn!("{fault}; {subject} is kept in {}", folder.display()),
            None => tracing::warn!(
                "{fault}; nor can any other folder, so later commands will not know of {subject}; set COHESIM_CACHE to a folder that can"
            ),
        }
    }

    /// Each copy of a file that [`Cache::keep`] wrote.
    pub fn kept(self, name: &str) -> impl Iterator<Item = PathBuf> {
        let files = self.folders().map(move |folder| folder.join(name));
        files.filter(|file| file.exists())
    }

    fn folders(self) -> impl Iterator<Item = PathBuf> {
        [self.0.to_owned()].into_iter().chain(self.spare_folders())
    }

    /// Each cache has spare folders of its own, so that two caches stay apart.
    fn spare_folders(self) -> Vec<PathBuf> {
        // Only the parent is resolved, since the cache itself may not exist.
        let absolute = path::absolute(self.0).unwrap_or_else(|_| self.0.to_owned());
        let parent = absolute.parent().and_then(|it| it.canonicalize().ok());
        let resolved = (parent.zip(absolute.file_name())).map(|(parent, name)| parent.join(name));
        let hash = xxh3_64(
            resolved
                .as_ref()
                .unwrap_or(&absolute)
                .as_os_str()
                .as_encoded_bytes(),
        );
        let lasting = dirs::data_local_dir().map(|data| data.join("cohesim").join("failures"));
        let temporary = Some(private_temporary_folder()).filter(|it| is_private(it));
        let roots = lasting.into_iter().chain(temporary);
        roots
            .map(|root| root.join(format!("{hash:016x}")))
            .collect()
    }
}

fn write_whole(folder: &Path, name: &str, value: &impl Serialize) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn private_temporary_folder() -> PathBuf {
    #[cfg(unix)]
    let name = format!("cohesim-failures-{}", rustix::process::geteuid().as_raw());
    #[cfg(not(unix))]
    let name = "cohesim-failures";
    std::env::temp_dir().join(name)
}

fn create_private(folder: &Path) -> io::Result<()> {
    let builder = &mut fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(builder, 0o700);
    builder.create(folder)
}

/// Users share the temporary folder, so one of them could have taken another's name there.
fn is_private(folder: &Path) -> bool {
    folder.symlink_metadata().is_ok_and(|metadata| {
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::uid(&metadata) != rustix::process::geteuid().as_raw() {
            return false;
        }
        metadata.is_dir()
    })
}
