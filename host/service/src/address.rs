//! Where a service listens, and the sockets for it.

use crate::Result;
use crate::ServiceError;
use serde::Deserialize;
use std::fmt;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};

/// `HOST:PORT`, with or without `http://`, or `unix:PATH`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Address {
    /// A host and a port.
    Tcp(String),
    /// A Unix socket.
    Unix(PathBuf),
}

impl FromStr for Address {
    type Err = ServiceError;

    fn from_str(text: &str) -> Result<Self> {
        // gRPC writes an absolute path as unix:///PATH.
        let path = text.strip_prefix("unix://").filter(|path| path.starts_with('/'));
        if let Some(path) = path.or(text.strip_prefix("unix:")).filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        let bare = text.strip_prefix("http://").unwrap_or(text).trim_end_matches('/');
        match bare.rsplit_once(':') {
            Some((host, port)) if !host.is_empty() && !host.contains('/') && port.parse::<u16>().is_ok() => {
                Ok(Self::Tcp(bare.into()))
            }
            _ => Err(ServiceError::bad_input(format_args!(
                "{text:?} is not HOST:PORT, http://HOST:PORT or unix:PATH"
            ))),
        }
    }
}

impl TryFrom<String> for Address {
    type Error = ServiceError;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(authority) => write!(f, "http://{authority}"),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

fn without_delay(stream: TcpStream) -> io::Result<Box<dyn Stream>> {
    stream.set_nodelay(true)?;
    Ok(Box::new(stream))
}

impl Address {
    pub(crate) async fn connect(&self) -> io::Result<Box<dyn Stream>> {
        match self {
            Self::Tcp(authority) => without_delay(TcpStream::connect(authority).await?),
            Self::Unix(path) => Ok(Box::new(UnixStream::connect(path).await?)),
        }
    }

    /// As a gRPC client takes it.
    pub fn grpc_target(&self) -> String {
        match self {
            Self::Tcp(authority) => authority.clone(),
            Self::Unix(_) => self.to_string(),
        }
    }

    /// `missing_guard` is the setting that would keep strangers out, if it is not set. Only loopback is taken then.
    pub(crate) async fn bind(&self, missing_guard: Option<&str>) -> io::Result<Listener> {
        match self {
            Self::Tcp(authority) => {
                let found: Vec<_> = tokio::net::lookup_host(authority).await?.collect();
                if let Some(setting) = missing_guard
                    && !found.iter().all(|address| address.ip().to_canonical().is_loopback())
                {
                    return Err(io::Error::other(format!("it is not loopback, so it needs {setting}")));
                }
                TcpListener::bind(found.as_slice()).await.map(Listener::Tcp)
            }
            Self::Unix(path) => {
                if is_left_over(path).await {
                    fs::remove_file(path)?;
                }
                let listener = Listener::Unix(UnixListener::bind(path)?, path.clone());
                fs::set_permissions(path, Permissions::from_mode(0o660)).map(|()| listener)
            }
        }
    }
}

/// Whether it is the socket of a service that was killed.
async fn is_left_over(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.file_type().is_socket())
        && UnixStream::connect(path).await.is_err_and(|cause| cause.kind() == ErrorKind::ConnectionRefused)
}

pub(crate) enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener, PathBuf),
}

impl Listener {
    /// With the port that the system chose.
    pub(crate) fn address(&self) -> io::Result<Address> {
        match self {
            Self::Tcp(listener) => listener.local_addr().map(|address| Address::Tcp(address.to_string())),
            Self::Unix(_, path) => Ok(Address::Unix(path.clone())),
        }
    }

    /// A connection, and over TCP the address that it comes from.
    pub(crate) async fn accept(&self) -> io::Result<(Box<dyn Stream>, Option<IpAddr>)> {
        match self {
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                Ok((without_delay(stream)?, Some(peer.ip().to_canonical())))
            }
            Self::Unix(listener, _) => Ok((Box::new(listener.accept().await?.0), None)),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Self::Unix(_, path) = self {
            // The next start removes it otherwise.
            let _ = fs::remove_file(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_it_is_printed_and_a_partial_one_is_refused() {
        for text in ["http://127.0.0.1:80", "http://[::1]:7616", "http://gpu1:1", "unix:/run/a b.sock"] {
            assert_eq!(text.parse::<Address>().unwrap().to_string(), text);
        }
        assert_eq!("http://a:1/".parse::<Address>().unwrap(), "a:1".parse().unwrap());
        assert_eq!("unix:///run/a".parse::<Address>().unwrap().grpc_target(), "unix:/run/a");
        for text in ["", "7616", ":7616", "gpu1", "a:99999", "unix:", "https://a:1", "/run/a.sock"] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
