//! This crate's one dependency makes a build of the workspace give the command its feature `filecoin`.
