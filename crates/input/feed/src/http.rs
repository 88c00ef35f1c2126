//! A long-lived HTTP response of lines, asked for again whenever it ends.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use headwater_model::{Failure, Size};
use ureq::config::Config;
use ureq::http::{HeaderValue, Response, header};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Body, Error};

use crate::feed::Opened;
use crate::framer::{Framer, Framing, Piece};
use crate::intake::{Intake, READ_SIZE, now};
use crate::losses::Loss;
use crate::settings::Http;
use crate::stop::Backoff;

/// How long a start waits to hear whether the server refuses.
pub(crate) const FIRST_ANSWER: Duration = Duration::from_secs(2);

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_TOKEN_FILE: usize = 16 << 10;
const MAX_CA_FILE: usize = 1 << 20;

/// The client's buffers for up to three layers (TCP, a proxy, TLS), a response's headers, and the trusted roots.
const CLIENT_MEMORY: usize = (1 << 20) + 2 * MAX_CA_FILE;

/// Why a connection ended or never began, in words that hold nothing of the URL or the token.
enum Ending {
    /// Asking again will not help until someone changes something.
    Refusal(String),
    Outage(String),
}

pub(crate) fn subscribe(settings: Http) -> Result<Opened, Failure> {
    settings.token_file.as_deref().map(authorization).transpose().map_err(Failure::Trouble)?;
    let config = configure(&settings).map_err(Failure::Trouble)?;
    let (verdict, awaited) = mpsc::channel();
    Ok(Opened {
        // A line is held by the framer and by the spool's backlog.
        memory: CLIENT_MEMORY + READ_SIZE + 2 * settings.max_line,
        address: None,
        verdict: Some(awaited),
        run: Box::new(move |intake| run(&settings, &config, verdict, intake)),
    })
}

fn run(settings: &Http, config: &Config, verdict: mpsc::Sender<Result<(), Failure>>, intake: &Intake) {
    let mut verdict = Some(verdict);
    let mut backoff = Backoff::default();
    loop {
        let started = Instant::now();
        let answer = request(settings, config, intake);
        if let (Some(verdict), Err(Ending::Refusal(reason))) = (verdict.take(), &answer) {
            let _ = verdict.send(Err(Failure::trouble(format!("cannot read the url: {reason}"))));
        }
        let reason = match answer {
            Ok(response) => receive(response, settings.max_line, intake),
            Err(Ending::Refusal(reason) | Ending::Outage(reason)) => reason,
        };
        intake.lose(Loss::Disconnected, 1, &reason);
        if !intake.stop.pause(backoff.after(started.elapsed())) {
            return;
        }
    }
}

fn request(settings: &Http, config: &Config, intake: &Intake) -> Result<Response<Body>, Ending> {
    let agent = config.new_agent();
    let mut request = agent.get(settings.url.clone());
    intake.stop.interrupt_with(move || agent.clone().shutdown());
    // Read each time, since tokens are renewed.
    if let Some(path) = &settings.token_file {
        request = request.header(header::AUTHORIZATION, authorization(path).map_err(Ending::Refusal)?);
    }
    let response = request.call().map_err(explain)?;
    let status = response.status();
    let is_packed = response.headers().get(header::CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity");
    match status.as_u16() {
        200..300 if is_packed => Err(Ending::Refusal("the server compressed its answer, unasked".into())),
        200..300 => Ok(response),
        300..400 => Err(Ending::Refusal(format!("the server answered {status}; give the url that it redirects to"))),
        408 | 429 | 500.. => Err(Ending::Outage(format!("the server answered {status}"))),
        _ => Err(Ending::Refusal(format!("the server answered {status}"))),
    }
}

/// Spools the response's lines, and tells why they ended.
fn receive(response: Response<Body>, max_line: usize, intake: &Intake) -> String {
    // With neither header, the body's end looks like a cut.
    let marks_its_end =
        [header::CONTENT_LENGTH, header::TRANSFER_ENCODING].iter().any(|name| response.headers().contains_key(name));
    let mut body = response.into_body().into_reader();
    let mut framer = Framer::new(Framing::Lines, max_line);
    let mut bytes = vec![0; READ_SIZE];
    loop {
        let read = body.read(&mut bytes);
        let arrival = now();
        let found = |piece: Piece| match piece {
            Piece::Message(line) if line.trim_ascii().is_empty() => {}
            Piece::Message(line) => intake.add(line.strip_suffix(b"\r").unwrap_or(line), arrival),
            Piece::TooLong | Piece::Cut => intake.lose(Loss::TooLong, 1, &format!("max_line is {}", Size(max_line))),
        };
        let mut reason = match read {
            Ok(0) => {
                if marks_its_end {
                    framer.finish(found);
                    intake.flush();
                }
                "the server ended its answer".into()
            }
            Ok(length) if !intake.stop.is_raised() => {
                framer.push(&bytes[..length], found);
                intake.flush();
                continue;
            }
            Ok(_) => "the feed was stopped".into(),
            Err(error) if error.kind() == ErrorKind::Interrupted => continue,
            Err(error) => match explain(error.into()) {
                Ending::Refusal(reason) | Ending::Outage(reason) => reason,
            },
        };
        if framer.is_inside_message() {
            reason.push_str(", and half a line was dropped");
        }
        return reason;
    }
}

/// Some of the client's own messages quote the URL, so only those known not to are passed on.
fn explain(error: Error) -> Ending {
    let untrusted = |error: &rustls::Error| match error {
        rustls::Error::InvalidCertificate(_) => Ending::Refusal(format!("{error}; ca_file says whom to trust")),
        _ => Ending::Outage(format!("TLS failed: {error}")),
    };
    let reason = match error {
        Error::Rustls(error) => return untrusted(&error),
        Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => return untrusted(error),
            None if error.kind() == ErrorKind::UnexpectedEof => "the connection was cut",
            None => return Ending::Outage(error.to_string()),
        },
        Error::Timeout(ureq::Timeout::Resolve | ureq::Timeout::Connect) => "the server could not be reached in time",
        Error::Timeout(_) => "the server was silent for longer than idle_timeout",
        Error::HostNotFound => "the server's name is unknown",
        Error::ConnectionFailed => "the connection failed",
        Error::ConnectProxyFailed(_) => "the proxy refused",
        _ => "the server's answer is not valid HTTP",
    };
    Ending::Outage(reason.into())
}

fn configure(settings: &Http) -> Result<Config, String> {
    #[expect(deprecated, reason = "the fleet's transport uses ring too, and a second provider would be megabytes of C")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::Specific(Arc::new(roots(settings)?)));
    let config = Config::builder()
        .tls_config(tls.build())
        .proxy(settings.proxy.clone())
        .max_redirects(0)
        .max_idle_connections(0)
        .http_status_as_error(false)
        .user_agent(concat!("headwater/", env!("CARGO_PKG_VERSION")))
        .accept("application/x-ndjson, application/json, */*")
        .accept_encoding("identity")
        .input_buffer_size(READ_SIZE)
        .output_buffer_size(READ_SIZE)
        .max_response_header_size(READ_SIZE / 2)
        .timeout_resolve(Some(CONNECT_TIMEOUT))
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_write(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(settings.idle_timeout));
    Ok(config.build())
}

/// Those in `ca_file`, or else the host's.
fn roots(settings: &Http) -> Result<Vec<Certificate<'static>>, String> {
    let Some(path) = &settings.ca_file else {
        let uses_tls = |url: &ureq::http::Uri| url.scheme_str() == Some("https");
        if !uses_tls(&settings.url) && !settings.proxy.as_ref().is_some_and(|proxy| uses_tls(proxy.uri())) {
            return Ok(Vec::new());
        }
        let roots = rustls_native_certs::load_native_certs().certs;
        if roots.is_empty() {
            return Err("this host trusts no certificates: install ca-certificates, or give ca_file".into());
        }
        return Ok(roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect());
    };
    let pem = read_option_file("ca_file", path, MAX_CA_FILE)?;
    let certificate = |item| if let PemItem::Certificate(certificate) = item { Some(certificate) } else { None };
    let roots: Vec<_> = parse_pem(&pem).map_while(Result::ok).filter_map(certificate).collect();
    if roots.is_empty() {
        return Err(format!("the ca_file '{}' holds no certificate in PEM", path.display()));
    }
    Ok(roots)
}

fn authorization(path: &Path) -> Result<HeaderValue, String> {
    let contents = read_option_file("token_file", path, MAX_TOKEN_FILE)?;
    let token = contents.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&contents).trim_ascii();
    let value = HeaderValue::from_bytes(&[b"Bearer ", token].concat()).ok().filter(|_| !token.is_empty());
    let mut value = value.ok_or_else(|| format!("the token_file '{}' must hold one line", path.display()))?;
    value.set_sensitive(true);
    Ok(value)
}

fn read_option_file(option: &str, path: &Path, most: usize) -> Result<Vec<u8>, String> {
    let mut contents = Vec::new();
    let read = File::open(path).and_then(|file| match file.take(most as u64 + 1).read_to_end(&mut contents)? > most {
        true => Err(io::Error::other(format!("it is over {}", Size(most)))),
        false => Ok(()),
    });
    read.map(|()| contents).map_err(|error| format!("cannot read the {option} '{}': {error}", path.display()))
}
