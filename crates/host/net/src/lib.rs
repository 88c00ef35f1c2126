//! QUIC with mutual TLS from the fleet's key.
