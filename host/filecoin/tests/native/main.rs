//! Each native witness equals that of the Filecoin crates' circuit, wire for wire.

mod oracle;
mod porep;
mod post;
mod random;
mod sealing;
mod update;
