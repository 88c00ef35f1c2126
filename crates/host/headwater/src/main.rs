//! Live SQL over the logs of a whole fleet, with no central server.

mod agent;
mod demo;
mod flags;
mod generate;
mod interrupt;
mod keygen;
mod query;
mod session;
mod shell;
mod terminal;

use std::process::ExitCode;

use headwater_model::Failure;
use headwater_runtime::{Outcome, contained, limit_heaps, spawn_planning};

use crate::flags::{Command, Flags};

fn main() -> ExitCode {
    let command = Flags::of_process().command;
    if let Command::Agent(flags) = &command {
        // One for each thread that works. The others allocate too little to wait for one another.
        limit_heaps(flags.cpu.ceil() as u16);
    }
    let run = || match command {
        Command::Query(flags) => query::run(flags),
        Command::Agent(flags) => agent::run(*flags).map(|()| Outcome::Complete),
        Command::Keygen(flags) => keygen::run(flags).map(|()| Outcome::Complete),
        Command::Demo => demo::run().map(|()| Outcome::Complete),
        Command::Generate { what } => generate::run(what).map(|()| Outcome::Complete),
    };
    let result = spawn_planning("headwater", || contained(run))
        .and_then(|thread| thread.join().unwrap_or_else(|_| Err(Failure::trouble("internal error"))));
    if let Err(failure) = &result {
        terminal::say("error", &failure.to_string());
    }
    ExitCode::from(match result {
        Ok(Outcome::Complete) => 0,
        Err(Failure::Trouble(_)) => 1,
        Err(Failure::Mistake(_)) => 2,
        Ok(Outcome::Incomplete) => 3,
    })
}
