//! A fleet of real agents on loopback.

use crate::program::{Ran, Running, Scratch, eventually, headwater, query, run};

pub(crate) struct Fleet {
    pub(crate) agents: Vec<Running>,
    addresses: Vec<String>,
    pub(crate) key: String,
    pub(crate) files: Scratch,
    flags: Vec<String>,
}

impl Fleet {
    /// One agent for each log, named `host-0` and so on, whose stream `s` is the file of that name.
    pub(crate) fn start(logs: &[String], flags: &[&str]) -> Self {
        Self::declaring("CREATE STREAM s WITH (path = '{log}')", logs, flags)
    }

    pub(crate) fn declaring(streams: &str, logs: &[String], flags: &[&str]) -> Self {
        let (files, flags) = (Scratch::new(), flags.iter().map(|flag| flag.to_string()).collect());
        let mut fleet = Self { agents: Vec::new(), addresses: Vec::new(), key: files.path("fleet.key"), files, flags };
        run(headwater(&["keygen", &fleet.key]), "").says(0, &[]);
        for (number, log) in logs.iter().enumerate() {
            let streams = streams.replace("{log}", &fleet.files.append(&format!("host-{number}"), log));
            fleet.files.append(&format!("host-{number}.sql"), &streams);
            let agent = fleet.launch(number, "127.0.0.1:0");
            let listening = agent.says("listening");
            let address = listening.split_whitespace().find_map(|field| field.strip_prefix("address="));
            fleet.addresses.push(address.unwrap().into());
            fleet.agents.push(agent);
        }
        let is_whole = |via| {
            query("SELECT name FROM system.nodes WHERE state = 'up'", &fleet.door(via)).rows().len() == logs.len()
        };
        eventually("a whole roster", || (0..logs.len()).all(is_whole).then_some(()));
        fleet
    }

    pub(crate) fn launch(&self, number: usize, address: &str) -> Running {
        let name = format!("host-{number}");
        let (streams, data) = (self.files.path(&format!("{name}.sql")), self.files.path(&format!("data-{number}")));
        let mut agent = headwater(&["agent", "--name", &name, "--listen", address, "--key-file", &self.key]);
        agent.args(["--streams", &streams, "--data-dir", &data]).env("HEADWATER_CPU", "2").args(&self.flags);
        agent.args(self.addresses.first().iter().flat_map(|seed| ["--join", seed]));
        Running::start(agent)
    }

    /// Kills an agent, and starts it again at its address.
    pub(crate) fn restart(&mut self, number: usize) {
        drop(self.agents.remove(number));
        self.agents.insert(number, self.launch(number, &self.addresses[number]));
    }

    /// The flags that reach the fleet through one agent.
    pub(crate) fn door(&self, via: usize) -> [&str; 4] {
        ["--agent", &self.addresses[via], "--key-file", &self.key]
    }

    pub(crate) fn query(&self, sql: &str, flags: &[&str]) -> Ran {
        query(sql, &[&self.door(0), flags].concat())
    }

    pub(crate) fn follow(&self, sql: &str, flags: &[&str]) -> Running {
        Running::follow(sql, &[&self.door(0), flags].concat())
    }
}

/// Deals a log's lines out to hosts in turn.
pub(crate) fn deal(log: &str, hosts: usize) -> Vec<String> {
    (0..hosts).map(|host| log.split_inclusive('\n').skip(host).step_by(hosts).collect()).collect()
}
