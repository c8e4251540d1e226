//! The config's `cuzk` table.

use crate::{Address, Result, ServiceError, ServiceErrorKind};
use ipnet::IpNet;
use serde::Deserialize;
use std::net::IpAddr;
use std::path::Path;

/// Where to serve cuzk's protocol, and to whom.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [cuzk] table")]
pub struct CuzkConfig {
    pub(crate) listen: Option<Address>,
    /// The only networks that may connect. With none, it listens only on loopback or a Unix socket.
    pub(crate) allow: Vec<Network>,
}

/// A network in CIDR notation, or one address.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let one_address = |_| text.trim().parse().map(|address: IpAddr| address.to_canonical().into());
        let wrong =
            |_| format!("{text:?} is not an address or a network, such as \"10.0.0.7\" or \"10.0.0.0/24\"");
        text.trim().parse().or_else(one_address).map(Self).map_err(wrong)
    }
}

impl CuzkConfig {
    /// Takes a socket's path from the config's folder.
    pub(crate) fn within(mut self, folder: &Path) -> Self {
        if let Some(Address::Unix(path)) = &mut self.listen {
            *path = folder.join(&*path);
        }
        self
    }

    pub(super) fn check_peer(&self, peer: IpAddr) -> Result<()> {
        let is_listed = self.allow.iter().any(|network| network.0.contains(&peer));
        if is_listed || self.allow.is_empty() && peer.is_loopback() {
            return Ok(());
        }
        Err(ServiceError::new(
            ServiceErrorKind::Forbidden,
            format_args!("{peer} is not in `allow` of [cuzk]"),
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn admits(table: &str, peer: &str) -> bool {
        toml::from_str::<CuzkConfig>(table).unwrap().check_peer(peer.parse().unwrap()).is_ok()
    }

    #[test]
    fn only_the_listed_networks_may_connect_and_with_no_list_only_loopback() {
        let list = "allow = ['10.1.2.9/24', ' 192.0.2.7', 'fd00::/8']";
        assert!(["10.1.2.200", "192.0.2.7", "fd12::1"].iter().all(|peer| admits(list, peer)));
        assert!(!["10.1.3.1", "192.0.2.8", "fe80::1", "127.0.0.1"].iter().any(|peer| admits(list, peer)));
        assert!(admits("", "127.0.0.1") && admits("", "::1") && !admits("", "10.1.2.200"));
    }
}
