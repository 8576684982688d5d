-- Pipelines that are made and steered over the API.

ALTER TABLE weir_pipeline ADD COLUMN from_file INTEGER NOT NULL DEFAULT 1; -- it runs only while weir.toml has it
ALTER TABLE weir_pipeline ADD COLUMN paused INTEGER NOT NULL DEFAULT 0;
ALTER TABLE weir_pipeline ADD COLUMN pruned_before INTEGER; -- earlier windows have been deleted for their age
ALTER TABLE weir_pipeline ADD COLUMN span TEXT NOT NULL DEFAULT '{"since":null,"until":null,"covered":[]}'; -- what `from` came to

-- The same as weir_reject, apart from it so that a flood of the one does not push out the other.
CREATE TABLE weir_late (
    pipeline TEXT NOT NULL,
    number INTEGER NOT NULL,
    kafka_partition INTEGER NOT NULL,
    kafka_offset INTEGER NOT NULL,
    reason TEXT NOT NULL,
    sample TEXT,
    seen_at INTEGER NOT NULL,
    PRIMARY KEY (pipeline, number)
) WITHOUT ROWID;

-- Stretches of a partition that a job has not read: before its start, or lost to retention.
CREATE TABLE weir_source_gap (
    source TEXT NOT NULL,
    noted_at INTEGER NOT NULL, -- the same for all partitions of one gap
    kafka_partition INTEGER NOT NULL,
    expired INTEGER NOT NULL,
    was_held INTEGER NOT NULL, -- the topic still had these records when the job began, so they may be recent
    clock_before INTEGER,
    first_after INTEGER,       -- the event time of the next record, once that is read
    latest INTEGER NOT NULL,   -- no record in the gap is of a later time
    PRIMARY KEY (source, noted_at, kafka_partition)
) WITHOUT ROWID;
CREATE INDEX weir_source_gap_open ON weir_source_gap (source, kafka_partition) WHERE first_after IS NULL;
