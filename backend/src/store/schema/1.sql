-- Words in braces are filled in for each kind of database. Times are milliseconds since 1970, and flags are 0 or 1.
--
-- MySQL commits each of these statements by itself, so each must be safe to run again. That is also why an index is
-- written as a UNIQUE constraint that ends with the table's key.

-- A running Weir, on a database that several can share. One that has not been seen for a while has lost its leases.
CREATE TABLE IF NOT EXISTS weir_instance (
    id {name} NOT NULL PRIMARY KEY,
    seen_at {integer} NOT NULL, -- by the database's clock
    notes {text} NOT NULL       -- JSON: what only it knows of its work
) {table};

CREATE TABLE IF NOT EXISTS weir_lease (
    job {name} NOT NULL PRIMARY KEY,
    instance {name} NOT NULL
) {table};

-- Topics that this installation writes to. topic_id is null between the intent to create one and its creation.
CREATE TABLE IF NOT EXISTS weir_topic (
    name {name} NOT NULL PRIMARY KEY,
    topic_id {name}
) {table};

-- A job that follows a topic, and how far it has come.
CREATE TABLE IF NOT EXISTS weir_source (
    name {name} NOT NULL PRIMARY KEY,
    topic_id {name} NOT NULL,
    expired {integer} NOT NULL DEFAULT 0,
    broken {text} -- why its offsets can no longer be trusted
) {table};

CREATE TABLE IF NOT EXISTS weir_source_partition (
    source {name} NOT NULL,
    kafka_partition {integer} NOT NULL,
    next_offset {integer} NOT NULL,
    clock {integer},
    clock_moved_at {integer} NOT NULL,
    PRIMARY KEY (source, kafka_partition)
) {clustered};

-- Stretches of a partition that a job has not read: before its start, or lost to retention.
CREATE TABLE IF NOT EXISTS weir_source_gap (
    source {name} NOT NULL,
    noted_at {integer} NOT NULL, -- the same for all partitions of one gap
    kafka_partition {integer} NOT NULL,
    expired {integer} NOT NULL,
    was_held {integer} NOT NULL, -- the topic still had these records when the job began, so they may be recent
    clock_before {integer},
    first_after {integer},       -- the event time of the next record, once that is read
    latest {integer} NOT NULL,   -- no record in the gap is of a later time
    PRIMARY KEY (source, noted_at, kafka_partition),
    UNIQUE (source, first_after, kafka_partition, noted_at)
) {clustered};

CREATE TABLE IF NOT EXISTS weir_pipeline (
    name {name} NOT NULL PRIMARY KEY,
    id {name} NOT NULL UNIQUE,
    definition {text} NOT NULL,   -- JSON
    span {text} NOT NULL,         -- JSON: what `from` came to
    from_file {integer} NOT NULL, -- it runs only while a weir.toml has it
    paused {integer} NOT NULL DEFAULT 0,
    version {integer} NOT NULL DEFAULT 0,
    closed_through {integer},
    pruned_before {integer},      -- earlier windows have been deleted for their age
    records {integer} NOT NULL DEFAULT 0,
    late {integer} NOT NULL DEFAULT 0,
    rejected {integer} NOT NULL DEFAULT 0,
    outdated {integer} NOT NULL DEFAULT 0, -- Kafka has newer results, so this database has been restored
    recovery_ends {text},         -- JSON: the offsets to reach after that, before anything is published
    published_before {integer}    -- until then, earlier windows are taken to be in Kafka already
) {table};

-- Where each window's records begin, so that it can be told whether the topic still holds them all.
CREATE TABLE IF NOT EXISTS weir_window_offset (
    pipeline {name} NOT NULL,
    window_start {integer} NOT NULL,
    kafka_partition {integer} NOT NULL,
    first_offset {integer} NOT NULL,
    PRIMARY KEY (pipeline, window_start, kafka_partition)
) {clustered};

-- How many records each window has been given, apart from its results. An audit that finds fewer in the topic knows
-- that some are gone.
CREATE TABLE IF NOT EXISTS weir_window_count (
    pipeline {name} NOT NULL,
    window_start {integer} NOT NULL,
    records {integer} NOT NULL,
    PRIMARY KEY (pipeline, window_start)
) {clustered};

-- The newest rejected and late records. Each list has numbers of its own, so a flood of one pushes out none of the other.
CREATE TABLE IF NOT EXISTS weir_listed (
    pipeline {name} NOT NULL,
    list {name} NOT NULL,
    number {integer} NOT NULL,
    kafka_partition {integer} NOT NULL,
    kafka_offset {integer} NOT NULL,
    reason {text} NOT NULL,
    sample {text},
    seen_at {integer} NOT NULL,
    PRIMARY KEY (pipeline, list, number)
) {clustered};

-- Rows that a repair has taken out of a pipeline's tables.
CREATE TABLE IF NOT EXISTS weir_removed (
    pipeline {name} NOT NULL,
    version {integer} NOT NULL,
    number {integer} NOT NULL,
    window_start {integer} NOT NULL,
    row_key {text}, -- JSON; null for the window's totals
    PRIMARY KEY (pipeline, version, number)
) {clustered};

CREATE TABLE IF NOT EXISTS weir_replay (
    number {integer} PRIMARY KEY,
    id {name} NOT NULL UNIQUE,
    idempotency_key {name} UNIQUE,
    topic {name} NOT NULL,
    topic_id {name} NOT NULL,
    request {text} NOT NULL,      -- JSON, without credentials
    credentials {text},           -- JSON; erased once nothing more can be sent
    plan {text} NOT NULL,         -- JSON: what was fixed at launch
    destinations {text} NOT NULL, -- JSON
    partitioning {text},          -- JSON
    max_records {integer},
    rate {integer},
    yield_to {text},              -- JSON
    state {name} NOT NULL,
    busy {integer} NOT NULL DEFAULT 0,  -- from the moment that it may run until all that it has sent is accounted for here
    saves {integer} NOT NULL DEFAULT 0,
    round {integer} NOT NULL DEFAULT 0, -- how often it has been retried
    scanned {integer} NOT NULL DEFAULT 0,
    matched {integer} NOT NULL DEFAULT 0,
    processed {integer} NOT NULL DEFAULT 0,
    refused {integer} NOT NULL DEFAULT 0,
    unevaluable {integer} NOT NULL DEFAULT 0,
    recorded {integer} NOT NULL DEFAULT 0,
    unreadable {integer} NOT NULL DEFAULT 0,
    total_offsets {integer} NOT NULL,
    remaining_offsets {integer} NOT NULL,
    audit {text},                 -- JSON counts
    audited {text},               -- JSON range
    audited_until {integer},
    started_at {integer} NOT NULL,
    finished_at {integer},
    error {text},
    UNIQUE (state, number),
    UNIQUE (busy, number)
) {table};

-- Round 0 is the job's range. Each retry has a round of its own, which spans the records that were refused.
CREATE TABLE IF NOT EXISTS weir_replay_range (
    replay {name} NOT NULL,
    round {integer} NOT NULL,
    kafka_partition {integer} NOT NULL,
    start_offset {integer} NOT NULL,
    next_offset {integer} NOT NULL,
    end_offset {integer} NOT NULL,
    PRIMARY KEY (replay, round, kafka_partition)
) {clustered};

CREATE TABLE IF NOT EXISTS weir_replay_failure (
    replay {name} NOT NULL,
    kind {name} NOT NULL,
    kafka_partition {integer} NOT NULL,
    kafka_offset {integer} NOT NULL,
    round {integer} NOT NULL, -- the last in which it failed
    reason {text} NOT NULL,
    PRIMARY KEY (replay, kind, kafka_partition, kafka_offset)
) {clustered};

CREATE TABLE IF NOT EXISTS weir_replay_sample (
    replay {name} NOT NULL,
    taken_at {integer} NOT NULL,
    processed {integer} NOT NULL,
    PRIMARY KEY (replay, taken_at)
) {clustered};

CREATE TABLE IF NOT EXISTS weir_replay_difference (
    replay {name} NOT NULL,
    number {integer} NOT NULL,
    difference {text} NOT NULL, -- JSON
    PRIMARY KEY (replay, number)
) {clustered};
