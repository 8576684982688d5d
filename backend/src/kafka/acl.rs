//! Says which ACL is missing. A broker's refusal gives only the kind of resource, and the caller knows the rest.

use std::fmt;

use rdkafka::types::RDKafkaErrorCode as Code;

use super::{Error, Result};

/// As `kafka-acls` names them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Alter,
    AlterConfigs,
    Create,
    Delete,
    Describe,
    DescribeConfigs,
    Read,
    Write,
}

#[derive(Clone, Copy)]
pub(super) enum On<'a> {
    Topic(&'a str),
    /// The broker does not say which of them it has refused.
    Topics(&'a [&'a str]),
    Group(&'a str),
    TransactionalId(&'a str),
    Cluster,
}

impl On<'_> {
    fn refusal(self) -> Code {
        match self {
            Self::Topic(_) | Self::Topics(_) => Code::TopicAuthorizationFailed,
            Self::Group(_) => Code::GroupAuthorizationFailed,
            Self::TransactionalId(_) => Code::TransactionalIdAuthorizationFailed,
            Self::Cluster => Code::ClusterAuthorizationFailed,
        }
    }
}

impl fmt::Display for On<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Topic(name) => write!(f, "the topic {name}"),
            Self::Topics(names) => {
                let mut names = names.to_vec();
                names.sort_unstable();
                names.dedup();
                match names[..] {
                    [name] => On::Topic(name).fmt(f),
                    _ => write!(f, "each of the topics {}", names.join(", ")),
                }
            }
            Self::Group(name) => write!(f, "the group {name}"),
            Self::TransactionalId(name) => write!(f, "the transactional id {name}"),
            Self::Cluster => write!(f, "the cluster"),
        }
    }
}

impl Error {
    pub(super) fn denied(operation: Operation, on: On<'_>) -> Self {
        Self::Denied(format!("{operation:?} on {on}"))
    }

    /// Any other error than a refusal of this kind of resource stays as it is.
    pub(super) fn needing(self, operation: Operation, on: On<'_>) -> Self {
        match self {
            Self::Failed(code, _) if code == on.refusal() => Self::denied(operation, on),
            other => other,
        }
    }
}

pub(super) trait Needs<T> {
    /// See [`Error::needing`].
    fn needs(self, operation: Operation, on: On<'_>) -> Result<T>;
}

impl<T, E: Into<Error>> Needs<T> for std::result::Result<T, E> {
    fn needs(self, operation: Operation, on: On<'_>) -> Result<T> {
        self.map_err(|error| error.into().needing(operation, on))
    }
}
