//! The fleet's authority, and the certificates that it signs.

use std::fmt;

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, PKCS_ED25519, SanType,
    date_time_ymd,
};
use rustls::pki_types::CertificateDer;

use crate::KeyError;
use crate::key_file::{from_hex, to_hex};

/// The name under which every member serves. Only a member's certificate bears it.
pub(crate) const SERVER_NAME: &str = "member.headwater.invalid";

/// What comes before an Ed25519 seed in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// What a certificate lets its holder do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// An agent. It serves and sends to its peers, and makes no calls.
    Member,
    /// A caller who holds the fleet's secret.
    Owner,
    /// A caller who holds a client's credential.
    Client,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Member => "member",
            Self::Owner => "owner",
            Self::Client => "client",
        })
    }
}

/// All that one end of a connection needs: who it is, and whom it trusts.
#[derive(Clone)]
pub(crate) struct Identity {
    /// In PKCS #8.
    pub(crate) key: Vec<u8>,
    pub(crate) certificate: CertificateDer<'static>,
    pub(crate) authorities: Vec<CertificateDer<'static>>,
}

/// The signer of a fleet's certificates. Every holder of the secret derives the same one.
pub(crate) struct Authority {
    params: CertificateParams,
    key: KeyPair,
}

impl Authority {
    pub(crate) fn new(seed: &[u8; 32], fleet: &str) -> Result<Self, KeyError> {
        let key = KeyPair::from_pkcs8_der_and_sign_algo(&[PKCS8_PREFIX, seed].concat().into(), &PKCS_ED25519)?;
        let mut params = timeless(&format!("Headwater fleet {fleet}"));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        Ok(Self { params, key })
    }

    pub(crate) fn certificate(&self) -> Result<CertificateDer<'static>, KeyError> {
        Ok(self.params.self_signed(&self.key)?.into())
    }

    /// Makes a new key, and signs it for a role and a name.
    pub(crate) fn issue(
        &self,
        role: Role,
        name: &str,
        authorities: Vec<CertificateDer<'static>>,
    ) -> Result<Identity, KeyError> {
        let mut params = timeless(name);
        params.is_ca = IsCa::ExplicitNoCa;
        params
            .subject_alt_names
            .push(SanType::URI(format!("headwater:{role}:{}", to_hex(name.as_bytes())).try_into()?));
        params.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth);
        if role == Role::Member {
            params.subject_alt_names.push(SanType::DnsName(SERVER_NAME.try_into()?));
            params.extended_key_usages.push(ExtendedKeyUsagePurpose::ServerAuth);
        }
        let key = KeyPair::generate_for(&PKCS_ED25519)?;
        let certificate = params.signed_by(&key, &Issuer::from_params(&self.params, &self.key))?.into();
        Ok(Identity { key: key.serialize_der(), certificate, authorities })
    }
}

/// Valid at any time that a host's clock can show.
fn timeless(name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (date_time_ymd(1970, 1, 1), date_time_ymd(9999, 12, 31));
    params
}

/// The role and name that a certificate states. TLS checks its signature; this does not.
pub(crate) fn holder_of(certificate: &CertificateDer<'_>) -> Option<(Role, String)> {
    let parsed = webpki::EndEntityCert::try_from(certificate).ok()?;
    let (role, name) = parsed.valid_uri_names().next()?.strip_prefix("headwater:")?.split_once(':')?;
    let role = [Role::Member, Role::Owner, Role::Client].into_iter().find(|known| known.to_string() == role)?;
    Some((role, String::from_utf8(from_hex(name)?).ok().filter(|name| is_name(name))?))
}

/// The certificate that the other end showed.
pub(crate) fn shown_by(connection: &quinn::Connection) -> Option<CertificateDer<'static>> {
    connection.peer_identity()?.downcast::<Vec<CertificateDer<'static>>>().ok()?.into_iter().next()
}

pub(crate) fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.chars().count()) && !name.contains(char::is_control)
}
