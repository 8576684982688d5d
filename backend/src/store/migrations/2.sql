-- Replays of any topic to any target, and what a repair leaves for the publisher.

ALTER TABLE weir_replay ADD COLUMN request TEXT NOT NULL DEFAULT ''; -- JSON, without credentials
ALTER TABLE weir_replay ADD COLUMN credentials TEXT;                 -- JSON; erased once nothing more can be sent
ALTER TABLE weir_replay ADD COLUMN idempotency_key TEXT;
ALTER TABLE weir_replay ADD COLUMN plan TEXT NOT NULL DEFAULT '{}';  -- JSON: what was fixed at launch
ALTER TABLE weir_replay ADD COLUMN destinations TEXT NOT NULL DEFAULT '[]';
ALTER TABLE weir_replay ADD COLUMN partitioning TEXT;
ALTER TABLE weir_replay ADD COLUMN yield_to TEXT;
-- From the moment that it may run until all that it has sent is accounted for here.
ALTER TABLE weir_replay ADD COLUMN busy INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN saves INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN round INTEGER NOT NULL DEFAULT 0; -- how often it has been retried
ALTER TABLE weir_replay ADD COLUMN scanned INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN matched INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN refused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN unevaluable INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_replay ADD COLUMN audit TEXT;                       -- JSON counts
ALTER TABLE weir_replay ADD COLUMN audited TEXT;                     -- JSON range
ALTER TABLE weir_replay ADD COLUMN audited_until INTEGER;
UPDATE weir_replay SET
    request = json_object('topic', topic, 'maxRecords', max_records, 'rate', rate, 'target', json_object('kind', 'orders')),
    busy = state = 'RUNNING',
    scanned = processed,
    matched = processed;
CREATE UNIQUE INDEX weir_replay_key ON weir_replay (idempotency_key);
CREATE INDEX weir_replay_busy ON weir_replay (id) WHERE busy;

-- Round 0 is the job's range. Each retry has a round of its own, which spans the records that were refused.
CREATE TABLE weir_replay_range (
    replay TEXT NOT NULL,
    round INTEGER NOT NULL,
    kafka_partition INTEGER NOT NULL,
    start_offset INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    end_offset INTEGER NOT NULL,
    PRIMARY KEY (replay, round, kafka_partition)
) WITHOUT ROWID;
-- Format 1 kept no start. Its replays all began at the beginning.
INSERT INTO weir_replay_range SELECT replay, 0, kafka_partition, 0, next_offset, end_offset FROM weir_replay_partition;
DROP TABLE weir_replay_partition;

CREATE TABLE weir_replay_failure (
    replay TEXT NOT NULL,
    kind TEXT NOT NULL,
    kafka_partition INTEGER NOT NULL,
    kafka_offset INTEGER NOT NULL,
    round INTEGER NOT NULL, -- the last in which it failed
    reason TEXT NOT NULL,
    PRIMARY KEY (replay, kind, kafka_partition, kafka_offset)
) WITHOUT ROWID;

CREATE TABLE weir_replay_sample (
    replay TEXT NOT NULL,
    taken_at INTEGER NOT NULL,
    processed INTEGER NOT NULL,
    PRIMARY KEY (replay, taken_at)
) WITHOUT ROWID;

CREATE TABLE weir_replay_difference (
    replay TEXT NOT NULL,
    number INTEGER NOT NULL,
    difference TEXT NOT NULL, -- JSON
    PRIMARY KEY (replay, number)
) WITHOUT ROWID;

-- Rows that a repair has taken out of a pipeline's tables.
CREATE TABLE weir_removed (
    pipeline TEXT NOT NULL,
    version INTEGER NOT NULL,
    window_start INTEGER NOT NULL,
    row_key TEXT -- null for the window's totals
);
CREATE INDEX weir_removed_version ON weir_removed (pipeline, version);

-- How many records each window has been given, apart from its results. An audit that finds fewer in the topic knows
-- that some are gone. It is null for the windows of format 1.
CREATE TABLE weir_window_count (
    pipeline TEXT NOT NULL,
    window_start INTEGER NOT NULL,
    records INTEGER,
    PRIMARY KEY (pipeline, window_start)
) WITHOUT ROWID;
INSERT INTO weir_window_count SELECT DISTINCT pipeline, window_start, NULL FROM weir_window_offset;
