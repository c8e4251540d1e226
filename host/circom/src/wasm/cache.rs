//! Keeps what is made from a module between runs. Losing an entry costs only time.
//!
//! An entry may be native code, so it is used only if this user alone can have written it, and if its checksum shows it
//! to be whole, of this module and of this release.

use sha2::{Digest, Sha256};
use std::fs::{DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Raise the number with any change to the layout of an entry, or to what a module is turned into.
const VERSION: &str = concat!("proofrack ", env!("CARGO_PKG_VERSION"), ", calculators 1");

/// The entries of one module. Each is its contents, and then their checksum.
pub(super) struct Cache {
    folder: Option<PathBuf>,
    /// Of the version and the module.
    digest: [u8; 32],
}

impl Cache {
    pub(super) fn new(folder: Option<&Path>, module: &[u8]) -> Self {
        let folder = folder.map(|folder| folder.join(format!("calculators-{}", user())));
        Self { folder, digest: Sha256::new_with_prefix(VERSION).chain_update(module).finalize().into() }
    }

    pub(super) fn read(&self, kind: &str) -> Option<Vec<u8>> {
        let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
        let mut file = File::options().read(true).custom_flags(flags).open(self.path(kind)?).ok()?;
        let is_private =
            |it: &std::fs::Metadata| it.uid() == user() && it.mode() & 0o077 == 0 && it.nlink() == 1;
        file.metadata().ok().filter(|it| it.is_file() && is_private(it))?;
        let mut contents = Vec::new();
        file.read_to_end(&mut contents).ok()?;
        let checksum = contents.split_off(contents.len().checked_sub(32)?);
        (checksum == self.checksum(kind, &contents)).then_some(contents)
    }

    /// The entry appears whole or not at all.
    pub(super) fn write(&self, kind: &str, contents: impl FnOnce() -> Option<Vec<u8>>) {
        let Some((folder, path)) = self.folder.as_ref().zip(self.path(kind)) else { return };
        let Some(contents) = contents() else { return };
        let write = || {
            folder.parent().map_or(Ok(()), std::fs::create_dir_all)?;
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&contents)?;
            file.write_all(&self.checksum(kind, &contents))?;
            io::Result::Ok(file.persist(&path)?)
        };
        if let Err(cause) = write() {
            log::warn!("{}: the witness calculator cannot be cached: {cause}", folder.display());
        }
    }

    fn path(&self, kind: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.{kind}", hex::encode(self.digest))))
    }

    fn checksum(&self, kind: &str, contents: &[u8]) -> [u8; 32] {
        Sha256::new_with_prefix(self.digest).chain_update(kind).chain_update(contents).finalize().into()
    }
}

fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs::{self, Permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    #[test]
    fn an_entry_is_used_only_if_it_is_private_whole_and_of_its_module() {
        let folder = tempfile::tempdir().unwrap();
        let [cache, other] = [b"one", b"two"].map(|module| Cache::new(Some(folder.path()), module));
        let (path, aside) = (cache.path("code").unwrap(), folder.path().join("aside"));
        let spoilers: [&dyn Fn() -> io::Result<()>; 5] = [
            &|| fs::set_permissions(&path, Permissions::from_mode(0o620)),
            &|| fs::write(&path, [b"x", &fs::read(&path)?[1..]].concat()),
            &|| fs::write(&path, "cut"),
            &|| fs::rename(&path, &aside).and_then(|()| symlink(&aside, &path)),
            &|| {
                other.write("code", || Some(b"native".into()));
                fs::rename(other.path("code").unwrap(), &path)
            },
        ];
        for (index, spoil) in spoilers.iter().enumerate() {
            cache.write("code", || Some(b"native".into()));
            assert_eq!(cache.read("code").unwrap(), b"native");
            spoil().unwrap();
            assert_eq!(cache.read("code"), None, "case {index}");
        }
        assert_eq!(path.parent().unwrap().metadata().unwrap().mode() & 0o777, 0o700);
    }
}
