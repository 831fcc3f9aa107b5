//! Who may come in. A web page can reach loopback too: by a request from its own origin, or by pointing its own name here.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};
use tiny_http::Request;

use super::Rejection;

pub struct Door {
    pub(super) address: SocketAddr,
    key: Option<String>,
    /// Besides `localhost` and IP addresses.
    names: Vec<String>,
}

impl Door {
    pub const KEY_VARIABLE: &str = "TALEWRIGHT_SERVE_KEY";

    pub fn new(address: SocketAddr, key: Option<String>, names: Vec<String>) -> Result<Self> {
        let key = key.filter(|key| !key.is_empty());
        ensure!(
            key.is_some() || address.ip().is_loopback(),
            "other machines can reach {address}, so it needs a key; set {}",
            Self::KEY_VARIABLE
        );
        Ok(Self {
            address,
            key,
            names,
        })
    }

    /// Gives the host that the client asked for. A ticket stands for the key, and a chat client's page may show what it opens.
    pub(super) fn admit(&self, request: &Request, has_ticket: bool) -> Result<String, Rejection> {
        let header = |name| {
            request
                .headers()
                .iter()
                .find(|header| header.field.equiv(name))
                .map(|header| header.value.as_str())
        };
        let host = header("Host")
            .filter(|host| self.is_ours(host))
            .ok_or(Rejection::new(
                403,
                "that host is not this server; --allow-host adds a name",
            ))?;
        if !has_ticket
            && header("Origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host))
        {
            return Err(Rejection::new(
                403,
                "a web page from another origin can't play",
            ));
        }
        // Comparing digests tells nothing of the key by its timing.
        let given = header("Authorization")
            .and_then(|value| value.strip_prefix("Bearer "))
            .map(Sha256::digest);
        if !has_ticket
            && self
                .key
                .as_ref()
                .is_some_and(|key| given != Some(Sha256::digest(key)))
        {
            return Err(Rejection::new(401, "the API key is missing or wrong"));
        }
        Ok(host.to_owned())
    }

    fn is_ours(&self, host: &str) -> bool {
        let name = host
            .rsplit_once(':')
            .filter(|(_, port)| port.parse::<u16>().is_ok())
            .map_or(host, |(name, _)| name);
        let is_reachable = |ip: IpAddr| ip.is_loopback() || !self.address.ip().is_loopback();
        let bare = name.strip_circumfix('[', ']').unwrap_or(name);
        bare.parse().is_ok_and(is_reachable)
            || self
                .names
                .iter()
                .map(String::as_str)
                .chain(["localhost"])
                .any(|ours| ours.eq_ignore_ascii_case(name))
    }
}
