//! A throwaway certificate authority.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::TlsAcceptor;

/// An authority, and the one certificate that all of a cluster's servers present. All are PEM.
pub struct Pki {
    pub authority: String,
    pub certificate: String,
    pub key: String,
    pub acceptor: TlsAcceptor,
}

impl Pki {
    /// For servers on loopback.
    pub fn generate() -> Result<Self, Box<dyn std::error::Error>> {
        Self::for_hosts(&["127.0.0.1"])
    }

    pub fn for_hosts(hosts: &[&str]) -> Result<Self, Box<dyn std::error::Error>> {
        // With the default curve, P-384, handshakes take half of a short command's time in a debug build.
        let new_key = || KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256);
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params
            .distinguished_name
            .push(DnType::CommonName, "reseat-e2e authority");
        let authority = CertifiedIssuer::self_signed(params, new_key()?)?;

        let key = new_key()?;
        let hosts: Vec<String> = hosts.iter().map(|&host| host.to_owned()).collect();
        let certificate = CertificateParams::new(hosts)?.signed_by(&key, &authority)?;
        let config = ServerConfig::builder_with_provider(Arc::new(super::crypto()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivatePkcs8KeyDer::from(key.serialize_der()).into(),
            )?;
        Ok(Self {
            authority: authority.pem(),
            certificate: certificate.pem(),
            key: key.serialize_pem(),
            acceptor: TlsAcceptor::from(Arc::new(config)),
        })
    }
}

/// The text of a webhook's `caBundle`.
pub fn pem_of(bundle: &serde_json::Value) -> String {
    let bytes: k8s_openapi::ByteString = serde_json::from_value(bundle.clone()).expect("base64");
    String::from_utf8(bytes.0).expect("PEM")
}
