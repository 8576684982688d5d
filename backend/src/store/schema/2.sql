-- A change that someone has made to a consumer group's offsets, kept so that it can be undone.
CREATE TABLE IF NOT EXISTS weir_group_reset (
    number {integer} NOT NULL PRIMARY KEY,
    group_name {text} NOT NULL,
    details {text} NOT NULL -- JSON, as the API gives it
) {table};
