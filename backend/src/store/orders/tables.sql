-- One row. Counting the tables instead would take longer with every order. Being first, it also says that the others
-- are Weir's.
CREATE TABLE IF NOT EXISTS weir_order_count (
    id {integer} PRIMARY KEY,
    placed {integer} NOT NULL DEFAULT 0,       -- also the last order id given out
    processed {integer} NOT NULL DEFAULT 0,
    from_outside {integer} NOT NULL DEFAULT 0, -- processed or missing, with an id that was not given out here
    unreadable {integer} NOT NULL DEFAULT 0,
    history_next {integer},                    -- the next second of history to fill in; null when there is none
    controls {text} NOT NULL                   -- JSON
) {table};

CREATE TABLE IF NOT EXISTS "order" (
    order_id {integer} PRIMARY KEY,
    prod_code {name} NOT NULL,
    pay_amt {amount} NOT NULL,
    discount {amount} NOT NULL,
    total_amt {amount} NOT NULL,
    cust_id {integer} NOT NULL,
    order_time {label} NOT NULL,
    pay_time {label} NOT NULL
) {table};

CREATE TABLE IF NOT EXISTS processed_order (
    order_id {integer} PRIMARY KEY,
    prod_code {name},
    pay_amt {amount},
    discount {amount},
    total_amt {amount} NOT NULL,
    cust_id {integer} NOT NULL,
    order_time {label} NOT NULL,
    pay_time {label},
    kafka_partition {integer} NOT NULL,
    kafka_offset {integer} NOT NULL,
    processed_by {name} NOT NULL
) {table};

-- Orders that the processor has gone past and that are not in processed_order.
CREATE TABLE IF NOT EXISTS missing_order (order_id {integer} PRIMARY KEY) {table};
