use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use headwater_net::*;

use crate::*;

/// The secret is the bytes 0 to 31.
const GOLDEN: &str = include_str!("golden/secret.txt");
const FINGERPRINT: &str = "9dace4119bf0a84a";

fn golden(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/net/golden").join(name)
}

fn load(text: impl AsRef<[u8]>) -> Result<Secret, KeyError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    Secret::load(&file)
}

#[test]
fn golden_files_are_written_back_as_they_were() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["secret.txt", "old_then_new.txt", "client.txt"] {
        let copy = folder.path().join(name);
        match Credential::load(golden(name)).unwrap() {
            Credential::Secret(secret) => secret.write(&copy).unwrap(),
            Credential::Client(client) => client.write(&copy).unwrap(),
        }
        assert_eq!(fs::read_to_string(&copy).unwrap(), fs::read_to_string(golden(name)).unwrap());
        assert_eq!(fs::metadata(&copy).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[tokio::test]
async fn a_credential_once_issued_still_opens_its_fleet() {
    let mut agent = Agent::new(&load(GOLDEN).unwrap());
    let _call = call(agent.address, &Credential::load(golden("client.txt")).unwrap()).await.unwrap();
    assert_eq!(agent.call().await.name, "ann");
}

#[tokio::test]
async fn members_meet_at_each_step_of_a_change_of_key() {
    let names = ["secret.txt", "old_then_new.txt", "new_then_old.txt"];
    let [mut old, both, mut new] = names.map(|name| Agent::new(&Secret::load(golden(name)).unwrap()));
    for other in [&mut old, &mut new] {
        both.endpoint.message(other.address, "hello".into());
        assert_eq!(other.message().await.0, both.address);
    }
    assert_eq!(old.endpoint.transfer(new.address).await.unwrap_err(), NetError::Refused(new.address));
}

#[test]
fn editors_and_other_systems_do_no_harm() {
    let texts =
        [GOLDEN.into(), GOLDEN.replace('\n', "\r\n"), GOLDEN.trim_end().into(), format!("\u{feff}{GOLDEN}\n \n")];
    for text in texts {
        assert_eq!(load(text).unwrap().fingerprint(), FINGERPRINT);
    }
}

#[test]
fn every_cut_or_changed_file_is_refused() {
    for at in GOLDEN.find("headwater").unwrap()..GOLDEN.len() - 1 {
        let mut changed = GOLDEN.as_bytes().to_vec();
        changed[at] ^= 1;
        assert!(load(changed).is_err() && load(&GOLDEN[..at]).is_err(), "at {at}");
    }
}

#[test]
fn errors_say_what_is_wrong() {
    assert!(matches!(load(b"\xff\0 something else"), Err(KeyError::Foreign(_))));
    assert!(matches!(load(""), Err(KeyError::Foreign(_))));
    assert!(matches!(load(GOLDEN.replace("secret 1", "secret 2")), Err(KeyError::Version { version: 2, .. })));
    assert!(matches!(load(GOLDEN.replace("0a0b", "0b0a")), Err(KeyError::Damaged { .. })));
    assert!(matches!(Secret::load(golden("absent")), Err(KeyError::Read { .. })));
    assert!(matches!(Secret::load(golden("client.txt")), Err(KeyError::ClientOnly(_))));
    for name in ["", "two\nlines", &"x".repeat(65)] {
        assert!(matches!(load(GOLDEN).unwrap().client(name), Err(KeyError::BadName)));
    }
}

#[test]
fn a_file_is_never_overwritten() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "precious").unwrap();
    let error = Secret::generate().unwrap().write(&file).unwrap_err();
    assert!(error.to_string().contains("already exists"), "{error}");
    assert_eq!(fs::read_to_string(&file).unwrap(), "precious");
}

#[test]
fn secrets_stay_out_of_debug_output_and_of_credentials() {
    let (secret, folder) = (load(GOLDEN).unwrap(), tempfile::tempdir().unwrap());
    let client = secret.client("ann").unwrap();
    assert_eq!(format!("{secret:?}"), format!("Secret {{ fingerprint: \"{FINGERPRINT}\", .. }}"));
    assert_eq!(format!("{client:?}"), "ClientCredential { name: \"ann\", .. }");
    client.write(folder.path().join("ann")).unwrap();
    assert!(!fs::read_to_string(folder.path().join("ann")).unwrap().contains("000102030405"));
}
