//! The port: connections, TLS and their limits.

mod guard;
mod openapi;
mod render;
mod routes;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, oneshot};
use tokio_rustls::TlsAcceptor;

use crate::{Error, State};

/// How many answers may be computed from stored data or thread dumps at once.
pub(crate) const MOST_READERS: usize = 4;
const MOST_CONNECTIONS: usize = 512;
const MOST_HEAD_BYTES: usize = 32 << 10;
/// How long a client may take for a handshake, a request's head, or its body.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Listener {
    pub url: String,
    stop: oneshot::Sender<()>,
    thread: std::thread::JoinHandle<()>,
}

impl Listener {
    pub fn start(state: Arc<State>) -> Result<Self, Error> {
        let config = &state.config;
        let tls = config
            .tls_cert
            .as_ref()
            .zip(config.tls_key.as_ref())
            .map(|(chain, key)| acceptor(chain, key))
            .transpose()?;
        let failed = |error| Error::Listen(config.listen, error);
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.max_blocking_threads(16).enable_all().build().map_err(failed)?;
        let listener = runtime.block_on(TcpListener::bind(config.listen)).map_err(failed)?;
        let url =
            format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().map_err(failed)?);
        runtime.spawn(accept(listener, tls, routes::router(state.clone())));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let _ = runtime.block_on(stopped);
            runtime.shutdown_timeout(Duration::from_secs(1));
        });
        Ok(Self { url, stop, thread })
    }

    pub fn stop(self) {
        drop(self.stop);
        drop(self.thread.join());
    }
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor, Error> {
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect).map_err(Error::file(chain))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(Error::file(key))?;
    let config = rustls::ServerConfig::builder_with_provider(crate::ciphers())
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, private));
    Ok(Arc::new(config.map_err(Error::file(chain))?).into())
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router) {
    let connections = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(permit) = connections.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // Descriptors have run out.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let (tls, router) = (tls.clone(), router.clone());
        tokio::spawn(async move {
            let _ = stream.set_nodelay(true);
            match tls {
                None => serve(stream, peer, router).await,
                Some(tls) => {
                    if let Ok(Ok(stream)) = tokio::time::timeout(PATIENCE, tls.accept(stream)).await {
                        serve(stream, peer, router).await;
                    }
                }
            }
            drop(permit);
        });
    }
}

/// When the client goes away, the future of its request is dropped, and with that its profile.
async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, peer: SocketAddr, router: Router) {
    use hyper::service::Service;
    let router = TowerToHyperService::new(router);
    let service = hyper::service::service_fn(move |mut request: hyper::Request<hyper::body::Incoming>| {
        request.extensions_mut().insert(peer);
        router.call(request)
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MOST_HEAD_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), service).await;
}
