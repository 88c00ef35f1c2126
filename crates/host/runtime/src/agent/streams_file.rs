use std::path::Path;

use headwater_model::{Failure, Origin};
use headwater_plan::{Catalog, Declared, Statement, parse_script};

use crate::check_stream;

/// Reads and checks the file that declares a host's streams, tables, views and sinks.
pub fn read_streams(path: &Path) -> Result<Catalog, Failure> {
    let script = std::fs::read_to_string(path).map_err(Failure::trouble);
    script.and_then(|script| catalog_of(&script)).map_err(|failure| failure.within(&path.display().to_string()))
}

fn catalog_of(script: &str) -> Result<Catalog, Failure> {
    let mut catalog = Catalog::default();
    for statement in parse_script(script)? {
        let Statement::Declare { name, declared, replace } = statement else {
            return Err(Failure::mistake(
                "an agent's file holds only CREATE STREAM, CREATE TABLE, CREATE VIEW and CREATE SINK",
            ));
        };
        if let Declared::Stream(stream) = &declared {
            if stream.origin == Origin::Stdin {
                return Err(Failure::mistake(format!("{name} reads standard input, and an agent reads only files")));
            }
            check_stream(stream)?;
        }
        if let Declared::Sink(sink) = &declared {
            headwater_outlet::check_sink(sink)?;
        }
        catalog.declare(&name, declared, replace)?;
    }
    Ok(catalog)
}
