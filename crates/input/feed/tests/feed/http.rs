use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::pki_types::PrivateKeyDer;
use tempfile::tempdir;

use crate::fixture::{PATIENCE, await_lines, await_loss, gaps, lines, start, trouble, wait_for};

const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
const PLAIN: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n";

/// A port that a script answers on. It stays bound until the test ends, so that retries reach nobody else.
struct Server {
    port: u16,
    script: Option<JoinHandle<()>>,
    _listener: TcpListener,
}

impl Server {
    fn run(script: impl FnOnce(&dyn Fn() -> TcpStream) + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let shared = listener.try_clone().unwrap();
        let accept = move || {
            let (stream, _) = wait_for("a connection", || shared.accept().ok());
            stream.set_nonblocking(false).unwrap();
            stream.set_read_timeout(Some(PATIENCE)).unwrap();
            stream
        };
        let script = Some(thread::spawn(move || script(&accept)));
        Self { port: listener.local_addr().unwrap().port(), script, _listener: listener }
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}/events?key=secret", self.port)
    }

    fn join(&mut self) {
        self.script.take().unwrap().join().unwrap();
    }
}

/// Reads a request and begins the answer. Gives the request, in lower case.
fn answer(stream: &mut (impl Read + Write), text: &str) -> String {
    let mut request = Vec::new();
    while !request.ends_with(b"\r\n\r\n") {
        let mut byte = [0];
        stream.read_exact(&mut byte).unwrap();
        request.extend(byte);
    }
    stream.write_all(text.as_bytes()).unwrap();
    String::from_utf8(request).unwrap().to_lowercase()
}

fn chunks(parts: &[&str]) -> String {
    parts.iter().fold(CHUNKED.into(), |text, part| format!("{text}{:x}\r\n{part}\r\n", part.len()))
}

#[test]
fn lines_are_spooled_as_they_come_and_dropping_hangs_up() {
    let folder = tempdir().unwrap();
    let mut server = Server::run(|accept| {
        let mut stream = accept();
        let long = "x".repeat(2000);
        answer(&mut stream, &chunks(&["{\"n\"", ":1}\r\n\r\n \n{", "\"n\":2}\n", &long, "\n{\"n\":3}\n"]));
        assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    });
    let feed = start(&[("url", &server.url()), ("max_line", "1KiB")], folder.path());
    assert_eq!(await_lines(&feed, 3), [r#"{"n":1}"#, r#"{"n":2}"#, r#"{"n":3}"#]);
    await_loss(&feed, "too long (once: max_line is 1KiB)");
    assert_eq!(gaps(&feed), 1);
    drop(feed);
    server.join();
}

#[test]
fn every_ending_is_a_gap_and_only_a_marked_one_ends_a_line() {
    let folder = tempdir().unwrap();
    let mut server = Server::run(|accept| {
        answer(&mut accept(), &chunks(&["1\nhalf"]));
        answer(&mut accept(), &format!("{PLAIN}2\nhalf"));
        answer(&mut accept(), "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n3\nhalf");
        answer(&mut accept(), &chunks(&["4", ""]));
        let mut last = accept();
        answer(&mut last, &format!("{PLAIN}5\n"));
        assert_eq!(last.read(&mut [0]).unwrap(), 0);
    });
    let feed = start(&[("url", &server.url())], folder.path());
    assert_eq!(await_lines(&feed, 5), ["1", "2", "3", "4", "5"]);
    assert_eq!(gaps(&feed), 4);
    drop(feed);
    server.join();
}

#[test]
fn an_outage_and_a_silence_are_waited_out_with_the_newest_token() {
    let folder = tempdir().unwrap();
    let token = folder.path().join("token");
    fs::write(&token, "secret-1\n").unwrap();
    let renewed = token.clone();
    let mut server = Server::run(move |accept| {
        let mut first = accept();
        assert!(answer(&mut first, "").contains("authorization: bearer secret-1\r\n"));
        fs::write(renewed, "secret-2").unwrap();
        first.write_all(b"HTTP/1.1 503 Busy\r\nContent-Length: 5\r\n\r\noops\n").unwrap();
        let mut silent = accept();
        assert!(answer(&mut silent, &chunks(&["1\nhalf"])).contains("authorization: bearer secret-2\r\n"));
        assert_eq!(silent.read(&mut [0]).unwrap(), 0);
    });
    let options = [("url", &*server.url()), ("token_file", token.to_str().unwrap()), ("idle_timeout", "1s")];
    let feed = start(&options, &folder.path().join("spool"));
    assert!(!await_loss(&feed, "silent for longer than idle_timeout, and half a line").contains("secret"));
    assert_eq!(lines(feed.declaration()), ["1"]);
    server.join();
}

#[test]
fn a_refusal_fails_the_start_and_a_redirect_is_not_followed() {
    let elsewhere = TcpListener::bind("127.0.0.1:0").unwrap();
    let redirect = format!("302 Found\r\nLocation: http://{}/secret", elsewhere.local_addr().unwrap());
    let cases = [
        ("401 No".into(), "401 Unauthorized"),
        (redirect, "redirects"),
        ("200 OK\r\nContent-Encoding: br".into(), "compressed"),
    ];
    for (head, words) in cases {
        let folder = tempdir().unwrap();
        let mut server = Server::run(move |accept| {
            let request = answer(&mut accept(), &format!("HTTP/1.1 {head}\r\nContent-Length: 1\r\n\r\n\n"));
            assert!(request.contains("authorization: basic "));
        });
        let reason = trouble(&[("url", &server.url().replace("//", "//me:secret@"))], folder.path());
        assert!(reason.contains(words) && !reason.contains("secret"), "{reason}");
        server.join();
    }
    elsewhere.set_nonblocking(true).unwrap();
    assert!(elsewhere.accept().is_err());
}

#[test]
fn a_bad_token_file_fails_the_start() {
    let folder = tempdir().unwrap();
    let server = Server::run(|_| {});
    let token = folder.path().join("token");
    let options = [("url", &*server.url()), ("token_file", token.to_str().unwrap())];
    assert!(trouble(&options, folder.path()).starts_with("cannot read the token_file"));
    fs::write(&token, "secret\nX-Other: secret\n").unwrap();
    assert!(trouble(&options, folder.path()).ends_with("token' must hold one line"));
}

#[test]
fn a_declared_proxy_is_asked_for_a_tunnel() {
    let folder = tempdir().unwrap();
    let origin = Server::run(|_| {});
    let port = origin.port;
    let mut proxy = Server::run(move |accept| {
        let mut stream = accept();
        assert!(answer(&mut stream, "HTTP/1.1 200 OK\r\n\r\n").starts_with(&format!("connect 127.0.0.1:{port} ")));
        assert!(answer(&mut stream, &chunks(&["1\n"])).starts_with("get /events"));
    });
    let feed = start(&[("url", &origin.url()), ("proxy", &format!("http://127.0.0.1:{}", proxy.port))], folder.path());
    assert_eq!(await_lines(&feed, 1), ["1"]);
    proxy.join();
}

#[test]
fn https_trusts_only_the_ca_file() {
    let folder = tempdir().unwrap();
    let identity = || rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let (own, other) = (identity(), identity());
    #[expect(deprecated, reason = "ring is the only provider that is built")]
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let key = PrivateKeyDer::try_from(own.signing_key.serialize_der()).unwrap();
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = Arc::new(config.with_single_cert(vec![own.cert.der().clone()], key).unwrap());
    let secure = move |stream| rustls::StreamOwned::new(rustls::ServerConnection::new(config.clone()).unwrap(), stream);
    let secure_too = secure.clone();

    let ca_file = folder.path().join("ca.pem");
    let trust = |der: &[u8]| {
        let pem = format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(der));
        fs::write(&ca_file, pem).unwrap();
    };
    let url = |server: &Server| server.url().replace("http:", "https:");

    trust(other.cert.der());
    let mut server = Server::run(move |accept| assert!(secure(accept()).read(&mut [0]).is_err()));
    let reason = trouble(&[("url", &url(&server)), ("ca_file", ca_file.to_str().unwrap())], &folder.path().join("a"));
    assert!(reason.contains("certificate") && !reason.contains("secret"), "{reason}");
    server.join();

    trust(own.cert.der());
    let mut server = Server::run(move |accept| drop(answer(&mut secure_too(accept()), &chunks(&["1\n"]))));
    let feed = start(&[("url", &url(&server)), ("ca_file", ca_file.to_str().unwrap())], &folder.path().join("b"));
    assert_eq!(await_lines(&feed, 1), ["1"]);
    server.join();
}
