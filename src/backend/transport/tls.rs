//! Verifies certificates as Go does. A server's certificate must have the server's name, be in date
//! and be meant for a server. It must also chain to a trusted certificate, or be one itself.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::{ANY_EXTENDED_KEY_USAGE, ID_KP_SERVER_AUTH};
use x509_cert::ext::pkix::ExtendedKeyUsage;

/// Whose certificates are believed.
#[derive(Clone)]
pub(in crate::backend) enum Trust {
    System,
    Only(Vec<CertificateDer<'static>>),
    /// A kubeconfig's `insecure-skip-tls-verify`.
    Anyone,
}

impl Trust {
    /// Anything in a bundle that is not a well-formed certificate is ignored.
    pub fn only(pem: &[u8]) -> Result<Self, &'static str> {
        let certificates: Vec<_> = CertificateDer::pem_slice_iter(pem).flatten().collect();
        match roots(&certificates).is_empty() {
            true => Err("contains no well-formed PEM certificate"),
            false => Ok(Self::Only(certificates)),
        }
    }
}

/// A client certificate and its key.
#[derive(Clone)]
pub(in crate::backend) struct Identity(Arc<CertifiedKey>);

impl Identity {
    pub fn parse(certificate: &[u8], key: &[u8]) -> Result<Self, &'static str> {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate).flatten().collect();
        let key = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| "the client key is not an unencrypted PEM key")?;
        let key = aws_lc_rs::sign::any_supported_type(&key)
            .map_err(|_| "the client key is not RSA of 2048 bits or more, ECDSA or Ed25519")?;
        let identity = CertifiedKey::new(chain, key);
        match identity.keys_match() {
            Err(Error::NoCertificatesPresented) => Err("the client certificate is not PEM"),
            Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
                Err("the client key is not the key of the client certificate")
            }
            // rustls cannot read a version 1 certificate, but it is the server that has to.
            Ok(()) | Err(_) => Ok(Self(identity.into())),
        }
    }
}

pub(super) fn config(trust: &Trust, identity: Option<&Identity>) -> ClientConfig {
    let provider = aws_lc_rs::default_provider();
    let trusted = match trust {
        Trust::System => Some(rustls_native_certs::load_native_certs().certs),
        Trust::Only(certificates) => Some(certificates.clone()),
        Trust::Anyone => None,
    };
    let verifier = Verifier {
        trusted: trusted.map(|certificates| (roots(&certificates), certificates)),
        algorithms: provider.signature_verification_algorithms,
    };
    let config = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .expect("the default provider supports the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    match identity {
        Some(Identity(key)) => {
            config.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(Arc::clone(key))))
        }
        None => config.with_no_client_auth(),
    }
}

fn roots(certificates: &[CertificateDer<'_>]) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.iter().cloned());
    roots
}

#[derive(Debug)]
struct Verifier {
    /// `None` when anyone is believed.
    trusted: Option<(RootCertStore, Vec<CertificateDer<'static>>)>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((roots, certificates)) = &self.trusted {
            let parsed = ParsedCertificate::try_from(presented)?;
            if certificates.contains(presented) {
                fit_for_a_server(presented, now)?;
            } else {
                let all = self.algorithms.all;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            }
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trusted.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.trusted.as_ref().map_or(Ok(HandshakeSignatureValid::assertion()), |_| {
            crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
        })
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// The checks that building a chain would have made, for a certificate that needs no chain.
fn fit_for_a_server(der: &CertificateDer<'_>, time: UnixTime) -> Result<(), CertificateError> {
    let certificate = Certificate::from_der(der).map_err(|_| CertificateError::BadEncoding)?;
    let content = certificate.tbs_certificate();
    let [not_before, not_after] = [content.validity().not_before, content.validity().not_after]
        .map(|bound| UnixTime::since_unix_epoch(bound.to_unix_duration()));
    let purposes =
        content.get_extension::<ExtendedKeyUsage>().map_err(|_| CertificateError::BadEncoding)?;
    let may_serve = purposes.is_none_or(|(_, ExtendedKeyUsage(purposes))| {
        purposes.contains(&ID_KP_SERVER_AUTH) || purposes.contains(&ANY_EXTENDED_KEY_USAGE)
    });
    if time < not_before {
        Err(CertificateError::NotValidYetContext { time, not_before })
    } else if time > not_after {
        Err(CertificateError::ExpiredContext { time, not_after })
    } else if !may_serve {
        Err(CertificateError::InvalidPurpose)
    } else {
        Ok(())
    }
}
