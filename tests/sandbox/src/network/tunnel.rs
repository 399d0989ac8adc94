//! A proxy that speaks HTTP CONNECT and SOCKS5, or a TLS front. Whatever host a client asks for, it
//! is joined to one port on loopback.

use std::io::Result;
use std::path::Path;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::{Pki, RUNTIME, wait};

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

type Client = BufReader<Box<dyn Stream>>;

pub struct Tunnel {
    pub port: u16,
    greetings: Arc<Mutex<Vec<String>>>,
    server: JoinHandle<()>,
}

impl Tunnel {
    pub fn proxy(upstream: u16) -> Self {
        Self::start(upstream, None, true)
    }

    pub fn https_proxy(upstream: u16) -> Self {
        let pki = Pki::shared();
        Self::start(upstream, Some(acceptor(&pki.certificate, &pki.key)), true)
    }

    /// Puts this certificate in front of a plain server.
    pub fn tls_front(upstream: u16, certificate: &Path, key: &Path) -> Self {
        Self::start(upstream, Some(acceptor(certificate, key)), false)
    }

    /// What each client has said to the proxy since this was last asked: its login and its target.
    pub fn greetings(&self) -> Vec<String> {
        std::mem::take(&mut self.greetings.lock().unwrap())
    }

    fn start(upstream: u16, tls: Option<TlsAcceptor>, is_proxy: bool) -> Self {
        let listener = wait(TcpListener::bind("127.0.0.1:0")).unwrap();
        let (port, greetings) = (listener.local_addr().unwrap().port(), Arc::default());
        let log: Option<Arc<_>> = is_proxy.then(|| Arc::clone(&greetings));
        let server = RUNTIME.spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(serve(client, upstream, tls.clone(), log.clone()));
            }
        });
        Self { port, greetings, server }
    }
}

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.server.abort();
    }
}

fn acceptor(certificate: &Path, key: &Path) -> TlsAcceptor {
    let chain = vec![CertificateDer::from_pem_file(certificate).unwrap()];
    let key = PrivateKeyDer::from_pem_file(key).unwrap();
    let builder = ServerConfig::builder_with_provider(default_provider().into());
    let config = builder
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(chain, key);
    Arc::new(config.unwrap()).into()
}

async fn serve(
    client: TcpStream,
    upstream: u16,
    tls: Option<TlsAcceptor>,
    greetings: Option<Arc<Mutex<Vec<String>>>>,
) -> Result<()> {
    let mut client: Client = BufReader::new(match tls {
        Some(tls) => Box::new(tls.accept(client).await?),
        None => Box::new(client),
    });
    if let Some(greetings) = greetings {
        let greeting = match client.fill_buf().await?.first() {
            Some(5) => socks5(&mut client).await?,
            _ => http_connect(&mut client).await?,
        };
        greetings.lock().unwrap().push(greeting);
    }
    let mut server = TcpStream::connect(("127.0.0.1", upstream)).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn http_connect(client: &mut Client) -> Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > "\r\n".len() {}
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(head)
}

/// RFC 1928, with the login of RFC 1929 if the client offers one.
async fn socks5(client: &mut Client) -> Result<String> {
    let mut greeting = "SOCKS5".to_owned();
    client.read_u8().await?;
    if counted(client).await?.contains('\u{2}') {
        client.write_all(&[5, 2]).await?;
        client.read_u8().await?;
        greeting += &format!(" {}:{}", counted(client).await?, counted(client).await?);
        client.write_all(&[1, 0]).await?;
    } else {
        client.write_all(&[5, 0]).await?;
    }
    let host = match client.read_u32().await?.to_be_bytes() {
        [.., 1] => std::net::Ipv4Addr::from(client.read_u32().await?).to_string(),
        [.., 4] => std::net::Ipv6Addr::from(client.read_u128().await?).to_string(),
        _ => counted(client).await?,
    };
    let port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{greeting} {host}:{port}"))
}

/// A length byte, and that many more.
async fn counted(client: &mut Client) -> Result<String> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
