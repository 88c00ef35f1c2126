//! `headwater keygen`

use headwater_model::Failure;
use headwater_net::{KeyError, Secret};

use crate::flags::KeygenFlags;

pub(crate) fn run(flags: KeygenFlags) -> Result<(), Failure> {
    let written = match flags.client.zip(flags.key_file) {
        Some((name, secret)) => Secret::load(secret).and_then(|secret| secret.client(&name)?.write(&flags.file)),
        None => Secret::generate().and_then(|secret| secret.write(&flags.file)),
    };
    written.map_err(key_failure)
}

pub(crate) fn key_failure(error: KeyError) -> Failure {
    match error {
        KeyError::ClientOnly(_) | KeyError::BadName => Failure::mistake(error),
        _ => Failure::trouble(error),
    }
}
