//! The vendor kit, as a vendor meets it.

mod broken;
mod c_plugin;
mod command;
mod guide;
mod run;
mod version_1;
