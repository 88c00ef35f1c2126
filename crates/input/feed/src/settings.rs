//! A feed's options, checked.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use headwater_model::{Failure, Origin, Size, StreamDeclaration, parse_duration};
use ureq::Proxy;
use ureq::http::Uri;

const KINDS: [&str; 3] = ["journal", "listen", "url"];

/// The options that only some feeds take, and which feeds.
const PARTICULAR: [(&str, &str); 7] = [
    ("unit", "journal = true"),
    ("directory", "journal = true"),
    ("token_file", "url"),
    ("ca_file", "an https:// url"),
    ("proxy", "url"),
    ("max_line", "journal = true or url"),
    ("idle_timeout", "url or listen = 'tcp://…'"),
];

/// Whether the stream names a journal, a socket or a URL.
pub fn is_feed(declaration: &StreamDeclaration) -> bool {
    KINDS.iter().any(|kind| declaration.options.contains_key(*kind))
}

/// Checks a feed's own options, without any I/O. Gives the declaration without them and with its format filled in,
/// for the readers of files to check.
pub fn check(declaration: &StreamDeclaration) -> Result<StreamDeclaration, Failure> {
    Settings::new(declaration).map(|settings| settings.rest)
}

/// What a declaration asks of this crate. It has no `Debug`, since a URL may hold secrets.
pub(crate) struct Settings {
    pub(crate) source: Source,
    /// The most bytes that the spool holds.
    pub(crate) spool: usize,
    pub(crate) rest: StreamDeclaration,
}

pub(crate) enum Source {
    Journal(Journal),
    Udp(SocketAddr),
    Tcp { address: SocketAddr, idle_timeout: Duration },
    Http(Http),
}

pub(crate) struct Journal {
    /// Sorted. Empty for all of them.
    pub(crate) units: Vec<String>,
    pub(crate) directory: Option<PathBuf>,
    pub(crate) max_line: usize,
}

pub(crate) struct Http {
    pub(crate) url: Uri,
    pub(crate) token_file: Option<PathBuf>,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) proxy: Option<Proxy>,
    pub(crate) idle_timeout: Duration,
    pub(crate) max_line: usize,
}

impl Settings {
    pub(crate) fn new(declaration: &StreamDeclaration) -> Result<Self, Failure> {
        let mut rest = declaration.clone();
        let mut options = Options(&mut rest.options);
        let kinds: Vec<_> = KINDS.into_iter().filter_map(|kind| Some((kind, options.take(kind)?))).collect();
        let has_path = !matches!(&declaration.origin, Origin::Path(path) if path.is_empty());
        let ([(kind, value)], false) = (&kinds[..], has_path) else {
            return Err(Failure::mistake("a stream takes exactly one of the options path, journal, listen and url"));
        };
        let spool = options.size("spool", 256 << 20, 1 << 20..=usize::MAX, "a size of at least 1MiB")?;
        let source = match *kind {
            "journal" => Source::Journal(options.journal(value, spool)?),
            "listen" => options.listener(value)?,
            _ => Source::Http(options.http(value, spool)?),
        };
        if let Some((option, owner)) = PARTICULAR.iter().find(|(option, _)| rest.options.contains_key(*option)) {
            return Err(Failure::mistake(format!("the option {option} is only for a stream with {owner}")));
        }
        let usual = if *kind == "listen" { "syslog" } else { "json" };
        let format = rest.options.entry("format".into()).or_insert_with(|| usual.into());
        if *kind == "journal" && !format.eq_ignore_ascii_case("json") {
            return Err(bad("format", format, "json, which is how the journal is read"));
        }
        if *kind == "journal" && rest.columns.is_empty() {
            // An empty spool has nothing to find it from.
            rest.options.entry("time".into()).or_insert_with(|| "ts".into());
        }
        Ok(Self { source, spool, rest })
    }
}

impl Source {
    /// What a spool's lines are. A spool of anything else is no part of this stream.
    pub(crate) fn contents(&self) -> String {
        match self {
            Self::Journal(Journal { units, directory, .. }) => {
                let directory = directory.as_ref().map(|directory| directory.display().to_string());
                format!("journal\nunit={}\ndirectory={}", units.join(","), directory.unwrap_or_default())
            }
            Self::Udp(_) | Self::Tcp { .. } => "syslog".into(),
            Self::Http(_) => "http".into(),
        }
    }
}

/// The options that have not been understood yet.
struct Options<'a>(&'a mut BTreeMap<String, String>);

impl Options<'_> {
    fn journal(&mut self, value: &str, spool: usize) -> Result<Journal, Failure> {
        if !value.eq_ignore_ascii_case("true") {
            return Err(bad("journal", value, "true"));
        }
        let mut units = Vec::new();
        if let Some(list) = self.take("unit") {
            units.extend(list.split(',').map(|unit| unit.trim().to_owned()));
            // journalctl expands a pattern only as it starts, and would pass over later units in silence.
            let is_odd = |letter: char| letter.is_control() || "*?[".contains(letter);
            if units.iter().any(|unit| unit.is_empty() || unit.contains(is_odd)) {
                return Err(bad("unit", &list, "whole names with commas between them, such as 'a.service,b.service'"));
            }
            units.sort();
            units.dedup();
        }
        Ok(Journal { units, directory: self.path("directory")?, max_line: self.max_line(spool)? })
    }

    fn listener(&mut self, value: &str) -> Result<Source, Failure> {
        let parts = value.split_once("://").and_then(|(scheme, address)| {
            Some((scheme.to_ascii_lowercase(), address.replace("localhost:", "127.0.0.1:").parse().ok()?))
        });
        match parts {
            Some((scheme, address)) if scheme == "udp" => Ok(Source::Udp(address)),
            Some((scheme, address)) if scheme == "tcp" => {
                Ok(Source::Tcp { address, idle_timeout: self.idle_timeout(Duration::from_secs(3600))? })
            }
            _ => {
                Err(bad("listen", value, "udp:// or tcp:// with an IP address and a port, as in udp://127.0.0.1:5514"))
            }
        }
    }

    fn http(&mut self, value: &str, spool: usize) -> Result<Http, Failure> {
        let url = web_address("url", value)?;
        let ca_file = if url.scheme_str() == Some("https") { self.path("ca_file")? } else { None };
        let proxy = self.take("proxy").map(|proxy| {
            web_address("proxy", &proxy)?;
            Proxy::new(&proxy).map_err(|_| bad_address("proxy"))
        });
        Ok(Http {
            url,
            token_file: self.path("token_file")?,
            ca_file,
            proxy: proxy.transpose()?,
            idle_timeout: self.idle_timeout(Duration::from_secs(120))?,
            max_line: self.max_line(spool)?,
        })
    }

    /// At most a quarter of the spool, so that a new line never pushes out the one before it.
    fn max_line(&mut self, spool: usize) -> Result<usize, Failure> {
        let most = (spool / 4).min(16 << 20);
        self.size("max_line", most.min(2 << 20), 1 << 10..=most, "a size from 1KiB to 16MiB, and to a quarter of spool")
    }

    fn idle_timeout(&mut self, default: Duration) -> Result<Duration, Failure> {
        let Some(value) = self.take("idle_timeout") else { return Ok(default) };
        let timeout = parse_duration(&value).ok().filter(|timeout| *timeout >= Duration::from_millis(100));
        timeout.ok_or_else(|| bad("idle_timeout", &value, "a duration of at least 100ms"))
    }

    fn size(&mut self, name: &str, default: usize, fit: RangeInclusive<usize>, wanted: &str) -> Result<usize, Failure> {
        let Some(value) = self.take(name) else { return Ok(default) };
        let size = value.parse().ok().map(|Size(size)| size).filter(|size| fit.contains(size));
        size.ok_or_else(|| bad(name, &value, wanted))
    }

    fn path(&mut self, name: &str) -> Result<Option<PathBuf>, Failure> {
        let Some(path) = self.take(name) else { return Ok(None) };
        match (path.strip_prefix("~/"), std::env::var_os("HOME")) {
            _ if path.is_empty() => Err(bad(name, "", "a path")),
            (Some(rest), Some(home)) => Ok(Some(PathBuf::from(home).join(rest))),
            _ => Ok(Some(path.into())),
        }
    }

    fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }
}

fn web_address(option: &str, value: &str) -> Result<Uri, Failure> {
    let is_whole = |url: &Uri| {
        let (Some(authority), Some(host)) = (url.authority(), url.host()) else { return false };
        let has_port_or_none = url.port_u16().is_some() || authority.as_str().ends_with(host);
        matches!(url.scheme_str(), Some("http" | "https")) && !host.is_empty() && has_port_or_none
    };
    value.parse().ok().filter(is_whole).ok_or_else(|| bad_address(option))
}

/// The value is left out, since it may hold a password or a token.
fn bad_address(option: &str) -> Failure {
    Failure::mistake(format!("the option {option} must be an http:// or https:// address, with odd characters escaped"))
}

fn bad(option: &str, value: &str, wanted: &str) -> Failure {
    Failure::mistake(format!("the option {option} is {value:?}, and must be {wanted}"))
}
