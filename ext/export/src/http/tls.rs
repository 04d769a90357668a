//! TLS, with the system's roots. They are read at the first upload, and again after a failure.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use concurrency::Lock;
use serde::Deserialize;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto};

use super::stream::Stream;

/// Where Debian, Red Hat, SUSE, and Alpine or macOS keep their roots. The crates that know this read the environment.
const SYSTEM_BUNDLES: [&str; 5] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// All are PEM. A root file takes the place of the system's bundle, and root folders add to it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Files {
    root_file: Option<PathBuf>,
    root_folders: Vec<PathBuf>,
    client_certificate: Option<PathBuf>,
    client_key: Option<PathBuf>,
}

#[derive(Default)]
pub struct Tls(Lock<Option<Arc<ClientConfig>>>);

impl Tls {
    pub async fn connect(&self, files: &Files, host: &str, stream: Stream) -> Result<Stream, String> {
        let kept = self.0.lock().take();
        let config = kept.map_or_else(|| configure(files).map(Arc::new), Ok)?;
        let name = ServerName::try_from(host.to_owned()).map_err(|error| format!("{host}: {error}"))?;
        let handshake = TlsConnector::from(Arc::clone(&config)).connect(name, stream);
        let stream = handshake.await.map_err(|error| format!("TLS failed: {error}"))?;
        // A client certificate is short-lived and replaced in place, so it is read for each connection.
        *self.0.lock() = files.client_certificate.is_none().then_some(config);
        Ok(Box::new(stream))
    }
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but the other provider is a far heavier build")]
fn configure(files: &Files) -> Result<ClientConfig, String> {
    let builder = ClientConfig::builder_with_provider(crypto::ring::default_provider().into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots(files)?);
    let Some(certificate) = &files.client_certificate else { return Ok(builder.with_no_client_auth()) };
    let key_file = files.client_key.as_ref().unwrap_or(certificate);
    // The parser's errors quote the file, so they are not passed on.
    let key = PrivateKeyDer::from_pem_slice(&read(key_file)?);
    let key = key.map_err(|_| format!("{} holds no private key in PEM format", key_file.display()))?;
    let client = builder.with_client_auth_cert(certificates(certificate)?, key);
    client.map_err(|error| format!("the client certificate {} cannot be used: {error}", certificate.display()))
}

fn roots(files: &Files) -> Result<RootCertStore, String> {
    let mut found = match &files.root_file {
        Some(file) => certificates(file)?,
        None => SYSTEM_BUNDLES.iter().find_map(|bundle| certificates(Path::new(bundle)).ok()).unwrap_or_default(),
    };
    let entries = files.root_folders.iter().filter_map(|folder| fs::read_dir(folder).ok()).flatten().flatten();
    let paths = entries.map(|entry| entry.path()).filter(|path| path.is_file());
    found.extend(paths.filter_map(|path| certificates(&path).ok()).flatten());
    found.sort_unstable_by(|a, b| a.as_ref().cmp(b.as_ref()));
    found.dedup();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(found);
    if roots.is_empty() {
        return Err("no root certificates were found; install ca-certificates or set SSL_CERT_FILE".into());
    }
    Ok(roots)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(&read(file)?).flatten().collect();
    if found.is_empty() { Err(format!("{} holds no certificate in PEM format", file.display())) } else { Ok(found) }
}

fn read(file: &Path) -> Result<Vec<u8>, String> {
    let bytes = fs::read(file).map_err(|error| format!("{} cannot be read: {error}", file.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}
