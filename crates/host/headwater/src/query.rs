//! `headwater query`

use std::io::{IsTerminal, stdout};

use headwater_model::{Failure, TimeRange};
use headwater_net::Credential;
use headwater_output::{Format, warnings};
use headwater_plan::{Catalog, Declared, Query, Statement, parse_script};
use headwater_runtime::{Audience, Client, Ending, Limits, Local, QueryOptions, Stop, now};

use crate::Outcome;
use crate::flags::{Moment, QueryFlags};
use crate::keygen::key_failure;
use crate::terminal::{StandardOutput, say};

/// Where queries are answered.
enum Place {
    Here(Local),
    Fleet(Box<Client>),
}

impl Place {
    fn new(flags: &QueryFlags) -> Result<Self, Failure> {
        if let (Some(agent), Some(key_file)) = (&flags.agent, &flags.key_file) {
            return Ok(Self::Fleet(Box::new(Client::new(agent, Credential::load(key_file).map_err(key_failure)?)?)));
        }
        let threads = flags.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
        Local::new(&Limits { memory: flags.memory, threads, spill_folder: std::env::temp_dir(), spill: flags.spill })
            .map(Self::Here)
    }

    fn check(&self, statement: &Statement) -> Result<(), Failure> {
        match (statement, self) {
            (Statement::Declare { declared: Declared::Stream(stream), .. }, Self::Here(_)) => Local::check(stream),
            (Statement::Declare { declared: Declared::Stream(_), .. }, Self::Fleet(_)) => Err(Failure::mistake(
                "a fleet query cannot declare a stream\nhelp: each agent declares its own, in the file given to --streams",
            )),
            _ => Ok(()),
        }
    }

    fn run(
        &self,
        query: &Query,
        catalog: &Catalog,
        options: QueryOptions,
        audience: &mut dyn Audience,
    ) -> Result<Ending, Stop> {
        match self {
            Self::Here(local) => local.run(query, catalog, options, audience),
            Self::Fleet(client) => client.run(query, catalog, options, audience),
        }
    }
}

pub(crate) fn run(flags: QueryFlags) -> Result<Outcome, Failure> {
    let statements = parse_script(&script(&flags)?)?;
    let format = flags.output.unwrap_or(if stdout().is_terminal() { Format::Table } else { Format::Json });
    let options = QueryOptions { times: times(&flags)?, strict: flags.strict, by_window: format == Format::Frames };
    let place = Place::new(&flags)?;
    statements.iter().try_for_each(|statement| place.check(statement))?;
    if statements.is_empty() {
        return Err(Failure::mistake("there is no statement to run"));
    }
    let (mut catalog, mut outcome) = (Catalog::default(), Outcome::Complete);
    for statement in statements {
        let query = match statement {
            Statement::Query(query) => query,
            Statement::Declare { name, declared, replace } => {
                catalog.declare(&name, declared, replace)?;
                continue;
            }
        };
        let mut output = StandardOutput::new(format);
        let ending =
            match place.run(&query, &catalog, options, &mut output).and_then(|ending| output.finish().map(|()| ending))
            {
                Ok(ending) => ending,
                Err(Stop::Closed) => break,
                Err(Stop::Failed(failure)) => return Err(failure),
            };
        warnings(&ending.tally, &ending.hosts).iter().chain(&ending.notes).for_each(|warning| say("warning", warning));
        if !ending.is_complete(flags.strict) {
            outcome = Outcome::Incomplete;
        }
    }
    Ok(outcome)
}

fn script(flags: &QueryFlags) -> Result<String, Failure> {
    match (&flags.sql, &flags.file) {
        (Some(sql), None) => Ok(sql.clone()),
        (None, Some(path)) => std::fs::read_to_string(path)
            .map_err(|error| Failure::trouble(format!("cannot read {}: {error}", path.display()))),
        (Some(_), Some(_)) => Err(Failure::mistake("give either SQL or --file, not both")),
        (None, None) => Err(Failure::mistake(
            "give the SQL to run, or --file\nhelp: headwater query \"SELECT count(*) FROM 'access.log'\"",
        )),
    }
}

fn times(flags: &QueryFlags) -> Result<TimeRange, Failure> {
    let now = now();
    let times = TimeRange {
        since: flags.since.and_then(|since| since.resolve(now)),
        until: flags.until.and_then(|until| until.resolve(now)),
    };
    match times.since.zip(times.until) {
        Some((since, until)) if since >= until => {
            Err(Failure::mistake(format!("--since {since} is not before --until {until}")))
        }
        _ if flags.until == Some(Moment::Start) => Err(Failure::mistake("nothing comes before --until start")),
        _ => Ok(times),
    }
}
