//! Granting ACLs. rdkafka has no call for it, and `kafka-acls` starts a JVM for each resource, so this sends the one
//! request itself.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::Broker;

/// In the words of `kafka-acls`. A name that ends in `*` is a prefix.
#[derive(Clone, Debug, PartialEq)]
pub struct Acl {
    pub user: String,
    pub operation: String,
    /// `topic`, `group`, `cluster` or `transactional id`.
    pub kind: String,
    pub name: String,
}

// The protocol numbers the first of these lists from 2, and the second from 3.
const KINDS: [&str; 4] = ["topic", "group", "cluster", "transactional id"];
const OPERATIONS: [&str; 9] = [
    "Read",
    "Write",
    "Create",
    "Delete",
    "Alter",
    "Describe",
    "ClusterAction",
    "DescribeConfigs",
    "AlterConfigs",
];
const LITERAL: u8 = 3;
const PREFIXED: u8 = 4;
const ALLOW: u8 = 3;
/// CreateAcls, version 1, with the correlation id 0 and no client id.
const HEADER: [u8; 10] = [0, 30, 0, 1, 0, 0, 0, 0, 0, 0];

impl Broker {
    /// Returns once they hold.
    pub fn allow(&self, acls: &[Acl]) {
        let text = |text: &str| [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat();
        let code = |all: &[&str], one: &str| all.iter().position(|known| *known == one).expect(one) as u8;
        let mut request = [&HEADER[..], &(acls.len() as u32).to_be_bytes()].concat();
        for Acl { user, operation, kind, name } in acls {
            let (name, pattern) =
                name.strip_suffix('*').map_or((name.as_str(), LITERAL), |prefix| (prefix, PREFIXED));
            request.push(code(&KINDS, kind) + 2);
            request.extend([text(name), vec![pattern], text(&format!("User:{user}")), text("*")].concat());
            request.extend([code(&OPERATIONS, operation) + 3, ALLOW]);
        }
        let (mut stream, mut size) = (TcpStream::connect(self.nodes[0].brokers()).unwrap(), [0; 4]);
        stream.write_all(&[&(request.len() as u32).to_be_bytes(), &request[..]].concat()).unwrap();
        stream.read_exact(&mut size).unwrap();
        let mut reply = vec![0; u32::from_be_bytes(size) as usize];
        stream.read_exact(&mut reply).unwrap();
        // After three numbers, each has an error code and a message, which is null or empty.
        let is_fine = |result: &[u8]| result == [0, 0, 0xff, 0xff] || result == [0; 4];
        assert!(reply[12..].chunks(4).all(is_fine), "{}", String::from_utf8_lossy(&reply));
        // The broker follows the controller's log in order, so it has the ACLs once it has a later topic.
        let marker = format!("after-acls-{}", fastrand::u64(..));
        self.create_topic(&marker, 1);
        self.delete_topic(&marker);
    }
}
