//! What the tests share: working directories, configs, running commands, services and farms.

mod browser;
mod chain;
mod chain_setup;
mod command;
mod config;
mod conform;
pub mod damage;
mod farm;
pub mod filecoin;
pub mod grpc;
mod http;
mod offsets;
mod paths;
mod process;
mod search_path;
pub mod sector;
mod service;
pub mod vanilla;
mod workdir;
mod zkey;

pub use browser::Browser;
pub use chain::{Chain, parameters};
pub use chain_setup::ChainSetup;
pub use command::{CommandOutput, execute, execute_json, isolated_command, proofrack};
pub use config::{CPU, KEY, faulty, gated, honest};
pub use conform::{assert_certified, cases, conform};
pub use farm::{TestFarm, submission};
pub use http::{Connection, Reply};
pub use offsets::{section, sections, verifying_key, wire_offset};
pub use paths::{built, fixtures, program, repository};
pub use process::{eventually, has_ended, in_own_process, in_own_process_with, signal, workers};
pub use service::{TestService, assert_proves, causes, loaded_its_key};
pub use workdir::{PROVE, VERIFY, Workdir};
pub use zkey::ZKEY;
