CREATE TABLE IF NOT EXISTS weir_audit_log (
    number {integer} NOT NULL PRIMARY KEY,
    at_millis {integer} NOT NULL,
    who {name} NOT NULL,
    details {text} NOT NULL -- JSON, as the API gives it
) {table};

-- A browser's session that was ended before its time.
CREATE TABLE IF NOT EXISTS weir_ended_session (
    id {name} NOT NULL PRIMARY KEY,
    expires_millis {integer} NOT NULL
) {table};
