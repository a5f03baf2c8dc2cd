//! The webhook's own certificate authority, and the certificates that it issues.
//!
//! Neither key leaves the process. Each replica publishes its authority in the Lease, and the leader puts them all into
//! the webhooks' configurations.

use std::sync::{Arc, Mutex};

use chrono::{DateTime, Datelike, TimeDelta, Utc};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};
use rustls::{ServerConfig, pki_types::PrivatePkcs8KeyDer};

use crate::engine::{lock, tls_provider};

/// The name by which one replica calls another. It is never looked up.
pub const REPLICA_HOST: &str = "replica.reseat.invalid";
/// Longer than any process runs.
const AUTHORITY_LIFETIME: TimeDelta = TimeDelta::days(3650);
const LIFETIME: TimeDelta = TimeDelta::days(30);
const RENEW_AFTER: TimeDelta = TimeDelta::days(10);
/// The API server's clock may be behind.
const BACKDATING: TimeDelta = TimeDelta::days(1);

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error(transparent)]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Tls(#[from] rustls::Error),
}

pub struct Certificates {
    authority: CertifiedIssuer<'static, KeyPair>,
    /// The host name or IP address at which the API server calls.
    host: String,
    current: Mutex<Option<(Arc<ServerConfig>, DateTime<Utc>)>>,
}

impl Certificates {
    pub fn new(host: String, now: DateTime<Utc>) -> Result<Self, CertificateError> {
        let mut params = valid_for(CertificateParams::default(), AUTHORITY_LIFETIME, now);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params
            .distinguished_name
            .push(DnType::CommonName, "reseat webhook authority");
        let certificates = Self {
            authority: CertifiedIssuer::self_signed(params, KeyPair::generate()?)?,
            host,
            current: Mutex::default(),
        };
        certificates.server_config(now).map(|_| certificates)
    }

    pub fn authority_pem(&self) -> String {
        self.authority.pem()
    }

    /// The settings for one connection. It renews the certificate when that is due.
    pub fn server_config(&self, now: DateTime<Utc>) -> Result<Arc<ServerConfig>, CertificateError> {
        let mut current = lock(&self.current);
        match &*current {
            Some((config, issued)) if (*issued..*issued + RENEW_AFTER).contains(&now) => Ok(config.clone()),
            _ => {
                let (certificate, key) = self.issue(now)?;
                let key = PrivatePkcs8KeyDer::from(key.serialize_der());
                let config = ServerConfig::builder_with_provider(Arc::new(tls_provider()));
                let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
                let config = Arc::new(config.with_single_cert(vec![certificate.into()], key.into())?);
                *current = Some((config.clone(), now));
                Ok(config)
            }
        }
    }

    fn issue(&self, now: DateTime<Utc>) -> Result<(rcgen::Certificate, KeyPair), rcgen::Error> {
        let mut params = valid_for(
            CertificateParams::new([self.host.clone(), REPLICA_HOST.to_owned()])?,
            LIFETIME,
            now,
        );
        params.distinguished_name.push(DnType::CommonName, "reseat webhook");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        Ok((params.signed_by(&key, &self.authority)?, key))
    }
}

fn valid_for(mut params: CertificateParams, lifetime: TimeDelta, now: DateTime<Utc>) -> CertificateParams {
    let midnight = |time: DateTime<Utc>| rcgen::date_time_ymd(time.year(), time.month() as u8, time.day() as u8);
    (params.not_before, params.not_after) = (midnight(now - BACKDATING), midnight(now + lifetime));
    params
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::{
        ClientConfig, ClientConnection, RootCertStore, ServerConnection, pki_types::UnixTime,
        time_provider::TimeProvider,
    };

    use super::*;
    use crate::testing::now;

    #[derive(Debug)]
    struct Clock(DateTime<Utc>);

    impl TimeProvider for Clock {
        fn current_time(&self) -> Option<UnixTime> {
            Some(UnixTime::since_unix_epoch(Duration::from_secs(
                self.0.timestamp() as u64
            )))
        }
    }

    /// Whether a client that trusts only the authority accepts the server at this time.
    fn is_trusted(certificates: &Certificates, server: Arc<ServerConfig>, time: DateTime<Utc>) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add(certificates.authority.der().clone()).unwrap();
        let client = ClientConfig::builder_with_details(server.crypto_provider().clone(), Arc::new(Clock(time)));
        let client = client.with_safe_default_protocol_versions().unwrap();
        let client = Arc::new(client.with_root_certificates(roots).with_no_client_auth());
        let mut client = ClientConnection::new(client, certificates.host.clone().try_into().unwrap()).unwrap();
        let (mut server, mut hello, mut answer) = (ServerConnection::new(server).unwrap(), Vec::new(), Vec::new());
        client.write_tls(&mut hello).unwrap();
        server.read_tls(&mut &hello[..]).unwrap();
        server.process_new_packets().unwrap();
        server.write_tls(&mut answer).unwrap();
        client.read_tls(&mut &answer[..]).unwrap();
        client.process_new_packets().is_ok() && client.peer_certificates().is_some()
    }

    #[test]
    fn a_certificate_is_renewed_before_it_expires_under_the_same_authority() {
        for host in ["reseat-webhook.reseat-system.svc", "127.0.0.1", "::1"] {
            let certificates = Certificates::new(host.into(), now()).unwrap();
            let at = |days| certificates.server_config(now() + TimeDelta::days(days)).unwrap();
            let (first, a_year_on) = (at(0), now() + TimeDelta::days(365));
            assert!(Arc::ptr_eq(&first, &at(9)));
            assert!(is_trusted(&certificates, first.clone(), now() + RENEW_AFTER), "{host}");
            assert!(!is_trusted(&certificates, first, a_year_on), "{host}");
            assert!(is_trusted(&certificates, at(365), a_year_on), "{host}");
        }
    }
}
