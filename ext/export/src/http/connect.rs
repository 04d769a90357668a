//! Opens a connection: TCP or a Unix socket, through a proxy or not, with TLS or not.

use std::net::IpAddr;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, Uri};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::{TcpStream, UnixStream};
use tokio::time::timeout;

use super::resolver::Resolver;
use super::stream::Stream;
use super::tls::Tls;
use super::{Endpoint, explain};

type Sender = SendRequest<Full<Bytes>>;

#[derive(Clone, Deserialize)]
pub struct Proxy {
    /// Without credentials.
    url: String,
    pub authorization: Option<String>,
    /// The hosts to reach directly, as `NO_PROXY` lists them.
    exceptions: String,
}

impl Proxy {
    /// Loopback would mean the proxy's own machine, so it is always reached directly.
    pub fn applies_to(&self, url: &Uri) -> bool {
        let host = host(url);
        let is_loopback = host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback());
        let exceptions: Vec<_> = self.exceptions.split([',', ' ']).filter(|entry| !entry.is_empty()).collect();
        let listed: Vec<_> = exceptions.iter().map(|entry| entry.strip_prefix("*.").unwrap_or(entry)).collect();
        !is_loopback
            && !listed.contains(&"*")
            && !listed.contains(&format!("{host}:{}", port(url)).as_str())
            && Matcher::builder().all(&self.url).no(listed.join(",")).build().intercept(url).is_some()
    }
}

#[derive(Default)]
pub struct Connector {
    resolver: Resolver,
    tls: Tls,
}

impl Connector {
    pub async fn open(&self, endpoint: &Endpoint, url: &Uri, proxy: Option<&Proxy>) -> Result<Sender, String> {
        let stream: Stream = match (&endpoint.socket, proxy) {
            (Some(path), _) => Box::new(UnixStream::connect(path).await.map_err(|error| error.to_string())?),
            (None, None) => self.dial(endpoint, url).await?,
            (None, Some(proxy)) => {
                let opened = self.through(proxy, endpoint, url).await;
                opened.map_err(|cause| format!("the proxy {} failed: {cause}", proxy.url))?
            }
        };
        speak_http(self.secure(stream, endpoint, url).await?).await
    }

    async fn through(&self, proxy: &Proxy, endpoint: &Endpoint, url: &Uri) -> Result<Stream, String> {
        let proxy_url: Uri = proxy.url.parse().map_err(|error| explain(&error))?;
        let stream = self.secure(self.dial(endpoint, &proxy_url).await?, endpoint, &proxy_url).await?;
        if !is_tls(url) {
            return Ok(stream);
        }
        let target = format!("{}:{}", url.host().unwrap_or_default(), port(url));
        let mut request = Request::connect(&target).header(HOST, &target);
        if let Some(authorization) = &proxy.authorization {
            request = request.header(PROXY_AUTHORIZATION, authorization);
        }
        let request = request.body(Full::default()).map_err(|error| explain(&error))?;
        let response = speak_http(stream).await?.send_request(request).await.map_err(|error| explain(&error))?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(|error| explain(&error))?)))
    }

    /// Each address gets a share of the time, so that one that swallows packets does not hide the rest.
    async fn dial(&self, endpoint: &Endpoint, url: &Uri) -> Result<Stream, String> {
        let addresses = self.resolver.resolve(host(url), port(url)).await?;
        let share: Duration = endpoint.timeout / addresses.len().clamp(1, 8) as u32;
        let mut cause = format!("{} has no address", host(url));
        for address in addresses {
            match timeout(share, TcpStream::connect(address)).await {
                Ok(Ok(stream)) => {
                    let _ = stream.set_nodelay(true);
                    return Ok(Box::new(stream));
                }
                Ok(Err(error)) => cause = error.to_string(),
                Err(_) => cause = format!("no connection within {share:?}"),
            }
        }
        Err(cause)
    }

    async fn secure(&self, stream: Stream, endpoint: &Endpoint, url: &Uri) -> Result<Stream, String> {
        if is_tls(url) { self.tls.connect(&endpoint.tls, host(url), stream).await } else { Ok(stream) }
    }
}

async fn speak_http(stream: Stream) -> Result<Sender, String> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await.map_err(|error| explain(&error))?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

pub fn is_tls(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

fn host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(if is_tls(url) { 443 } else { 80 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_applies_unless_the_host_is_loopback_or_excepted() {
        let applies = |exceptions: &str, url: &str| {
            let proxy =
                Proxy { url: "http://proxy.test:3128".into(), authorization: None, exceptions: exceptions.into() };
            proxy.applies_to(&url.parse().unwrap())
        };
        assert!(applies("", "https://intake.example.test/"));
        assert!(applies("ample.test, intake.example.test:80", "https://intake.example.test/"));
        for exceptions in
            ["*", "example.test", ".example.test", "*.example.test", "a b example.test", "intake.example.test:443"]
        {
            assert!(!applies(exceptions, "https://intake.example.test/"), "{exceptions}");
        }
        assert!(!applies("192.0.2.0/24", "http://192.0.2.7:4040/"));
        assert!(!applies("*", "http://192.0.2.7:4040/"));
        for url in ["http://localhost:4040", "http://127.0.0.2", "http://[::1]:4318"] {
            assert!(!applies("", url), "{url}");
        }
    }
}
