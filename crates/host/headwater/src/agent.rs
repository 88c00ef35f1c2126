//! `headwater agent`

use headwater_model::Failure;
use headwater_net::Secret;
use headwater_runtime::{AgentOptions, host_name, read_streams, run_agent};

use crate::flags::AgentFlags;
use crate::keygen::key_failure;

pub(crate) fn run(flags: AgentFlags) -> Result<(), Failure> {
    let catalog = flags.streams.as_deref().map(read_streams).transpose()?.unwrap_or_default();
    let Some(key_file) = flags.key_file.filter(|_| !flags.check) else { return Ok(()) };
    tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .with_max_level(tracing::Level::INFO)
        .with_target(false)
        .init();
    run_agent(AgentOptions {
        name: flags.name.unwrap_or_else(host_name),
        labels: flags.label.into_iter().collect(),
        listen: flags.listen,
        advertise: flags.advertise,
        join: flags.join,
        forget_after: flags.forget_after,
        fan_in: flags.fan_in.get(),
        secret: Secret::load(key_file).map_err(key_failure)?,
        catalog,
        data_folder: flags.data_dir,
        memory: flags.memory,
        spill: flags.spill,
        cpu: flags.cpu,
    })
}
