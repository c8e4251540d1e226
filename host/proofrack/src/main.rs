//! The `proofrack` command.

mod args;
mod backends;
mod bench;
mod circom;
mod conform;
mod demo;
mod exit;
mod filecoin;
mod outputs;
mod phases;
mod prove;
mod service;
mod setup;
mod terminal;
mod trace;
mod verify;

use args::{Args, Command};
use clap::Parser;
use exit::{Outcome, Stop};
use proofrack_engine::{Config, Engine, Program};
use std::process::ExitCode;

fn main() -> ExitCode {
    let program = Program::enter(proofrack::builtins());
    proofrack_engine::forbid_core_dumps();
    let args = Args::parse();
    terminal::start_logging(args.log_level());
    exit::finish(run(&args, &program), args.json)
}

fn run(args: &Args, program: &Program) -> Result<Outcome, Stop> {
    let config =
        args.config.as_ref().map_or_else(|| Ok(Config::default()), |path| Config::read(path, program))?;
    let engine = || {
        Engine::new(config.clone(), program)
            .map_err(|cause| Stop::no_backend(format_args!("cannot start threads: {cause}")))
    };
    match &args.command {
        Command::Prove(prove) => prove::run(prove, &engine()?, args),
        Command::Verify(verify) => verify::run(verify, &config),
        Command::Backends => Ok(backends::run(&engine()?)),
        Command::Demo(demo) => demo::run(demo, &engine()?, args),
        Command::Bench(bench) => bench::run(bench, &engine, args),
        Command::Setup(setup) => setup::run(setup, &engine()?, args),
        Command::Service(command) => service::run(command, config, program, args),
        Command::Circom(command) => circom::run(command, config, program, args),
        Command::Filecoin(command) => filecoin::run(command, config, program, args),
        Command::Conform(command) => conform::run(command, config, program, args),
    }
}
