-- Decimals are text, because SQLite's own numbers would round them.
-- Times in the weir_ tables are milliseconds since 1970.

CREATE TABLE weir_installation (id TEXT NOT NULL);
INSERT INTO weir_installation VALUES (lower(hex(randomblob(8))));

-- Topics that this installation writes to. topic_id is null between the intent to create one and its creation.
CREATE TABLE weir_topic (
    name TEXT PRIMARY KEY,
    topic_id TEXT
);

-- A job that follows a topic, and how far it has come.
CREATE TABLE weir_source (
    name TEXT PRIMARY KEY,
    topic_id TEXT NOT NULL,
    expired INTEGER NOT NULL DEFAULT 0,
    broken TEXT -- why its offsets can no longer be trusted
);

CREATE TABLE weir_source_partition (
    source TEXT NOT NULL,
    kafka_partition INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    clock INTEGER,
    clock_moved_at INTEGER NOT NULL,
    PRIMARY KEY (source, kafka_partition)
) WITHOUT ROWID;

CREATE TABLE weir_pipeline (
    name TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    definition TEXT NOT NULL,
    version INTEGER NOT NULL DEFAULT 0,
    closed_through INTEGER,
    records INTEGER NOT NULL DEFAULT 0,
    late INTEGER NOT NULL DEFAULT 0,
    rejected INTEGER NOT NULL DEFAULT 0
);

-- Where each window's records begin, so that it can be told whether the topic still holds them all.
CREATE TABLE weir_window_offset (
    pipeline TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    kafka_partition INTEGER NOT NULL,
    first_offset INTEGER NOT NULL,
    PRIMARY KEY (pipeline, window_start, kafka_partition)
) WITHOUT ROWID;

CREATE TABLE weir_reject (
    pipeline TEXT NOT NULL,
    number INTEGER NOT NULL,
    kafka_partition INTEGER NOT NULL,
    kafka_offset INTEGER NOT NULL,
    reason TEXT NOT NULL,
    sample TEXT,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (pipeline, number)
) WITHOUT ROWID;

CREATE TABLE weir_replay (
    number INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    topic TEXT NOT NULL,
    topic_id TEXT NOT NULL,
    max_records INTEGER,
    rate INTEGER,
    state TEXT NOT NULL,
    processed INTEGER NOT NULL DEFAULT 0,
    recorded INTEGER NOT NULL DEFAULT 0,
    unreadable INTEGER NOT NULL DEFAULT 0,
    total_offsets INTEGER NOT NULL,
    remaining_offsets INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    finished_at INTEGER,
    error TEXT
);
CREATE INDEX weir_replay_state ON weir_replay (state, number);

CREATE TABLE weir_replay_partition (
    replay TEXT NOT NULL,
    kafka_partition INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    PRIMARY KEY (replay, kafka_partition)
) WITHOUT ROWID;

CREATE TABLE "order" (
    order_id INTEGER PRIMARY KEY,
    prod_code TEXT NOT NULL,
    pay_amt TEXT NOT NULL,
    discount TEXT NOT NULL,
    total_amt TEXT NOT NULL,
    cust_id INTEGER NOT NULL,
    order_time TEXT NOT NULL,
    pay_time TEXT NOT NULL
);

CREATE TABLE processed_order (
    order_id INTEGER PRIMARY KEY,
    prod_code TEXT,
    pay_amt TEXT,
    discount TEXT,
    total_amt TEXT NOT NULL,
    cust_id INTEGER NOT NULL,
    order_time TEXT NOT NULL,
    pay_time TEXT,
    kafka_partition INTEGER NOT NULL,
    kafka_offset INTEGER NOT NULL,
    processed_by TEXT NOT NULL
);

-- Orders that the processor has gone past and that are not in processed_order.
CREATE TABLE missing_order (order_id INTEGER PRIMARY KEY);

-- One row. Counting the tables instead would take longer with every order.
CREATE TABLE weir_order_count (
    placed INTEGER NOT NULL,      -- also the last order id given out
    processed INTEGER NOT NULL,
    from_outside INTEGER NOT NULL, -- processed or missing, with an id that was not given out here
    unreadable INTEGER NOT NULL,
    history_next INTEGER          -- the next second of history to fill in; null when there is none
);
INSERT INTO weir_order_count VALUES (0, 0, 0, 0, NULL);

-- Deleting rows by hand is the other way to lose orders, and a replay brings those back too.
CREATE TRIGGER processed_order_deleted AFTER DELETE ON processed_order BEGIN
    INSERT OR IGNORE INTO missing_order VALUES (old.order_id);
    UPDATE weir_order_count SET processed = processed - 1;
END;
