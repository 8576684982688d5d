//! Why a call to Kafka, or a read, cannot go on.

use rdkafka::error::KafkaError;
use rdkafka::types::RDKafkaErrorCode as Code;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("Kafka at {brokers} does not answer: {cause}")]
    Unreachable { brokers: String, cause: String },
    /// The client and the listener disagree about TLS or SASL.
    #[error("cannot connect to Kafka at {brokers}: {cause}")]
    Mismatch { brokers: String, cause: String },
    #[error("cannot log in to Kafka at {brokers}: {cause}")]
    Login { brokers: String, cause: String },
    /// With an operation and its resource.
    #[error("an ACL is missing: Kafka must allow Weir {0}")]
    Denied(String),
    #[error("the topic {0} does not exist")]
    NoTopic(String),
    /// Records that were counted on no longer exist.
    #[error("{0}")]
    Gone(String),
    /// A topic will not take a record, however often it is sent.
    #[error("{0}")]
    Refused(String),
    /// With the code that the broker or the client gave.
    #[error("Kafka: {1}")]
    Failed(Code, String),
    #[error("Kafka: {0}")]
    Other(String),
}

pub type Result<T> = std::result::Result<T, Error>;

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unauthenticated,
    Forbidden,
    /// No topic can have that name.
    Illegal,
    /// The topic or the partition does not exist, though it may later.
    Missing,
    /// The name is taken, or the group is in use.
    Conflict,
    Unreachable,
    /// The same call may succeed later.
    Passing,
    Lasting,
}

impl Error {
    pub(super) fn about(subject: impl std::fmt::Display, code: Code) -> Self {
        Self::Failed(code, format!("{subject}: {code}"))
    }

    pub fn kind(&self) -> Kind {
        use Code::*;
        let code = match self {
            Self::Unreachable { .. } | Self::Mismatch { .. } => return Kind::Unreachable,
            Self::Login { .. } => return Kind::Unauthenticated,
            Self::Denied(_) => return Kind::Forbidden,
            Self::NoTopic(_) => return Kind::Missing,
            Self::Gone(_) | Self::Refused(_) => return Kind::Lasting,
            Self::Other(_) => return Kind::Passing,
            Self::Failed(code, _) => code,
        };
        match code {
            Authentication | SaslAuthenticationFailed => Kind::Unauthenticated,
            TopicAuthorizationFailed | GroupAuthorizationFailed | ClusterAuthorizationFailed
            | TransactionalIdAuthorizationFailed => Kind::Forbidden,
            InvalidTopic => Kind::Illegal,
            TopicAlreadyExists | NonEmptyGroup | GroupSubscribedToTopic | UnknownMemberId => Kind::Conflict,
            UnknownTopic | UnknownPartition | UnknownTopicOrPartition => Kind::Missing,
            AllBrokersDown | BrokerTransportFailure | Resolve | BrokerNotAvailable | NetworkException
            | OperationTimedOut | TimedOutQueue | MessageTimedOut | RequestTimedOut | QueueFull
            | LeaderNotAvailable | NotLeaderForPartition | KafkaStorageError | OffsetNotAvailable
            | NotEnoughReplicas | NotEnoughReplicasAfterAppend | WaitingForCoordinator
            | CoordinatorLoadInProgress | CoordinatorNotAvailable | NotCoordinator | RebalanceInProgress
            | UnstableOffsetCommit
            // A producer that has failed for good is replaced.
            | Fatal | PurgeQueue | PurgeInflight => Kind::Passing,
            _ => Kind::Lasting,
        }
    }
}

impl From<KafkaError> for Error {
    fn from(error: KafkaError) -> Self {
        match error.rdkafka_error_code() {
            Some(code) => Self::Failed(code, error.to_string()),
            None => Self::Other(error.to_string()),
        }
    }
}
