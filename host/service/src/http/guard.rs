//! Keeps strangers, and web pages in a user's browser, from driving the service.

use crate::Result;
use crate::ServiceConfig;
use crate::{Address, ServiceError, ServiceErrorKind};
use hyper::HeaderMap;
use hyper::header::{AUTHORIZATION, HOST, ORIGIN};
use sha2::{Digest, Sha256};
use std::net::IpAddr;

pub(crate) struct Guard {
    /// Digests are compared, so that the time taken says nothing about the token.
    token: Option<[u8; 32]>,
    /// The names beside loopback's. `None` allows all.
    hosts: Option<Vec<String>>,
}

/// The name in `NAME:PORT`, without an IPv6 address's brackets.
fn host_name(authority: &str) -> &str {
    let has_port = |(_, port): &(&str, &str)| port.bytes().all(|byte| byte.is_ascii_digit());
    authority.rsplit_once(':').filter(has_port).map_or(authority, |(name, _)| name).trim_matches(['[', ']'])
}

impl Guard {
    /// A page can point a name of its own at loopback. That gains it nothing without the token, and it
    /// cannot reach a Unix socket, so there any name will do unless some are listed.
    pub(crate) fn new(address: &Address, settings: &ServiceConfig, token: Option<String>) -> Self {
        let needs_list = token.is_none() && matches!(address, Address::Tcp(_));
        Self {
            token: token.map(|token| Sha256::digest(token).into()),
            hosts: (needs_list || !settings.hosts.is_empty()).then(|| settings.hosts.clone()),
        }
    }

    pub(super) fn check_site(&self, headers: &HeaderMap) -> Result<()> {
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        let name = host_name(host);
        let is_loopback =
            name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let is_listed = |hosts: &Vec<String>| hosts.iter().any(|it| host_name(it).eq_ignore_ascii_case(name));
        if !is_loopback && !self.hosts.as_ref().is_none_or(is_listed) {
            return Err(ServiceError::new(
                ServiceErrorKind::Forbidden,
                format_args!("the Host {name:?} is not in `hosts` of [service]"),
            ));
        }
        let is_own =
            |origin: &str| origin.split_once("://").is_some_and(|(_, it)| it.eq_ignore_ascii_case(host));
        match headers.get_all(ORIGIN).iter().all(|origin| origin.to_str().is_ok_and(is_own)) {
            true => Ok(()),
            false => Err(ServiceError::new(
                ServiceErrorKind::Forbidden,
                "requests from other sites' pages are refused",
            )),
        }
    }

    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<()> {
        let given = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        match self.token {
            Some(token) if given.map(|(_, given)| Sha256::digest(given.trim()).into()) != Some(token) => {
                Err(ServiceError::new(
                    ServiceErrorKind::Unauthorized,
                    "the service's bearer token is missing or wrong",
                ))
            }
            _ => Ok(()),
        }
    }
}
