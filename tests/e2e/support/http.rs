//! Just enough HTTP to talk to the service, rightly or wrongly, without its own client.

use serde_json::Value;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_else(|cause| panic!("{cause}: {self:?}"))
    }

    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:#?}");
        self.json()
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, words: &str) {
        let error = &self.is(status)["error"];
        assert!(error["message"].as_str().unwrap().contains(words), "expected {words:?}: {error}");
    }
}

pub struct Connection(BufReader<TcpStream>);

impl Connection {
    pub fn to(address: &str) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(BufReader::new(stream))
    }

    /// `line` is a method and a path. `Host` and `Content-Length` are added unless `headers` stand in for them.
    pub fn send(mut self, line: &str, headers: &[&str], body: &[u8]) -> Self {
        let lacks = |name: &str| !headers.iter().any(|header| header.starts_with(name));
        let mut head = format!("{line} HTTP/1.1\r\n");
        if lacks("Host:") {
            head += &format!("Host: {}\r\n", self.0.get_ref().peer_addr().unwrap());
        }
        if lacks("Content-Length:") && lacks("Transfer-Encoding:") {
            head += &format!("Content-Length: {}\r\n", body.len());
        }
        head.extend(headers.iter().chain(&[""]).map(|header| format!("{header}\r\n")));
        self.0.get_mut().write_all(&[head.as_bytes(), body].concat()).unwrap();
        self
    }

    pub fn send_more(&mut self, body: &[u8]) {
        self.0.get_mut().write_all(body).unwrap();
    }

    pub fn reply(&mut self) -> Reply {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(self.0.read_line(&mut head).unwrap(), 0, "the connection closed after {head:?}");
        }
        let head = head.to_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
        let mut body = vec![0; length.parse().unwrap()];
        self.0.read_exact(&mut body).unwrap();
        Reply { status: head[9..12].parse().unwrap(), head, text: String::from_utf8(body).unwrap() }
    }

    pub fn is_closed_by_the_service(&mut self) -> bool {
        self.0.read_to_end(&mut Vec::new()).is_ok()
    }
}
