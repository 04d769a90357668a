//! One HTTP request at a time, each with a runtime and a connection of its own, so that no descriptor outlives it.

mod connect;
mod resolver;
mod response;
mod stream;
mod tls;

use std::collections::BTreeMap;
use std::error::Error;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use concurrency::Lock;
use http_body_util::Full;
use hyper::header::{CONNECTION, HOST, HeaderName, HeaderValue, PROXY_AUTHORIZATION, USER_AGENT};
use hyper::{Method, Request, Uri};
use serde::Deserialize;
use tokio::runtime::Builder;
use tokio::time::timeout;

use crate::failure::Failure;
use connect::{Connector, Proxy};
pub use response::Response;

/// A server, and how to reach it.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    /// Without credentials.
    url: String,
    /// A Unix socket to connect to, in place of the URL's host.
    socket: Option<PathBuf>,
    headers: BTreeMap<String, String>,
    /// For the whole of one attempt, from the lookup to the response.
    #[serde(deserialize_with = "crate::parse::seconds")]
    timeout: Duration,
    proxy: Option<Proxy>,
    tls: tls::Files,
    /// Blotted out of whatever the server says, in case it quotes the request.
    secrets: Vec<String>,
}

pub struct Client {
    endpoint: Endpoint,
    connector: Connector,
    runtimes: Lock<Builder>,
}

impl Client {
    /// Call it on a Ruby thread, with the GVL: tokio's builder reads the environment when it is made.
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, connector: Connector::default(), runtimes: Lock::new(Builder::new_current_thread()) }
    }

    /// Leaves out the query, which can hold a token.
    pub fn address(&self) -> String {
        match &self.endpoint.socket {
            Some(path) => format!("unix://{}", path.display()),
            None => self.endpoint.url.split('?').next().unwrap_or_default().into(),
        }
    }

    pub fn post(&self, headers: &[(&str, &str)], body: Bytes) -> Result<Response<'_>, Failure> {
        self.request(Method::POST, None, headers, body)
    }

    /// Asks the same server for another path.
    pub fn get(&self, path: &str) -> Result<Response<'_>, Failure> {
        self.request(Method::GET, Some(path), &[], Bytes::new())
    }

    fn request(
        &self,
        method: Method,
        path: Option<&str>,
        headers: &[(&str, &str)],
        body: Bytes,
    ) -> Result<Response<'_>, Failure> {
        let unusable = |error: &dyn Error| Failure::Final(format!("the request cannot be made: {error}"));
        let url: Uri = self.endpoint.url.parse().map_err(|error| unusable(&error))?;
        let proxy = self.endpoint.proxy.as_ref().filter(|proxy| proxy.applies_to(&url));
        let mut request =
            self.head(&url, path, proxy, headers).map_err(|error| unusable(&error))?.map(|()| Full::new(body));
        *request.method_mut() = method;

        let runtime = self.runtimes.lock().enable_all().build().map_err(Failure::passing)?;
        runtime.block_on(async {
            let exchange = async {
                let mut sender = self.connector.open(&self.endpoint, &url, proxy).await?;
                sender.send_request(request).await.map_err(|error| explain(&error))
            };
            let limit = self.endpoint.timeout;
            let head = timeout(limit, exchange).await.unwrap_or_else(|_| Err(format!("no answer within {limit:?}")));
            Ok(Response::read(head.map_err(Failure::passing)?, &self.endpoint.secrets).await)
        })
    }

    fn head(
        &self,
        url: &Uri,
        path: Option<&str>,
        proxy: Option<&Proxy>,
        headers: &[(&str, &str)],
    ) -> Result<Request<()>, hyper::http::Error> {
        let host = url.authority().map_or("", |authority| authority.as_str());
        let path = path.map_or_else(
            || url.query().map_or(url.path().into(), |query| format!("{}?{query}", url.path())),
            String::from,
        );
        // A proxy relays plain HTTP by its full URL. TLS goes through a tunnel, as if there were no proxy.
        let relay = proxy.filter(|_| !connect::is_tls(url));
        let mut request = Request::builder()
            .uri(if relay.is_some() { format!("http://{host}{path}") } else { path })
            .header(HOST, host)
            .header(CONNECTION, "close")
            .header(USER_AGENT, concat!("datadog-profiling/", env!("CARGO_PKG_VERSION")))
            .body(())?;
        let own = self.endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let relayed = relay.and_then(|proxy| Some((PROXY_AUTHORIZATION.as_str(), proxy.authorization.as_deref()?)));
        for (name, value) in own.chain(headers.iter().copied()).chain(relayed) {
            request.headers_mut().insert(HeaderName::try_from(name)?, HeaderValue::try_from(value)?);
        }
        Ok(request)
    }
}

/// An error with all its causes, since hyper's own words are as general as "connection error".
fn explain(error: &(dyn Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
