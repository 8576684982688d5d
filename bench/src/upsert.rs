//! Weir's rows a second on a database server, beside a bare batched upsert of the same rows on one connection.

use std::time::Instant;

use sqlx::{AssertSqlSafe, Connection, MySqlConnection, PgConnection, query, raw_sql};
use weir_harness::{Engine, cents};

use crate::backlog::{SPARSE, WIDE};
use crate::race::Track;
use crate::{median, rate, report, runtime};

const ROWS_IN_STATEMENT: usize = 5000;
const STATEMENTS_IN_TRANSACTION: usize = 50;
const COLUMNS: &str = "minute, cust_id, num_of_orders, total_order_amt";

/// The text of each of those columns.
type Row = Vec<String>;

pub fn measure(runs: u16, scale: f64) {
    for backlog in [SPARSE, WIDE] {
        let track = Track::new(backlog, scale);
        for engine in [Engine::Postgres, Engine::mysql()] {
            let pairs = Vec::from_iter((0..runs).map(|_| pair(&track, engine)));
            for (side, who) in ["bare upsert", "Weir"].into_iter().enumerate() {
                let seconds = median(pairs.iter().map(|(_, seconds)| seconds[side]));
                report(&format!("{engine:?}, {who}, in rows"), rate(pairs[0].0, seconds));
            }
            let share = median(pairs.iter().map(|(_, [bare, weir])| bare / weir));
            report(&format!("{engine:?}, Weir's share"), format_args!("{:.0}%", 100.0 * share));
        }
    }
}

/// The number of rows, and the seconds of the bare upsert and of Weir. The upsert puts the rows that Weir has written
/// into an empty copy of its table, on the same server.
fn pair(track: &Track, engine: Engine) -> (u64, [f64; 2]) {
    let (run, mut weir, name) = track.weir(engine);
    let definition = serde_json::to_value(weir.pipeline(&name).definition).unwrap();
    let keyed = definition["names"]["keyed"].as_str().unwrap();
    weir.kill();

    let database = weir.database();
    let sums = |table| {
        database.sql(&format!("SELECT count(*), sum(num_of_orders), sum(total_order_amt) FROM {table}"))
    };
    let (rows, expected) =
        (database.sql(&format!("SELECT {COLUMNS} FROM {keyed} ORDER BY 1, 2")), sums(keyed));
    let including = if engine == Engine::Postgres { "INCLUDING ALL" } else { "" };
    // Dropped, so that the server does not flush or vacuum it meanwhile.
    database.sql(&format!("CREATE TABLE bare (LIKE {keyed} {including}); DROP TABLE {keyed}"));
    let bare = match engine {
        Engine::Postgres => runtime().block_on(postgres(&database.url(), &rows)),
        _ => runtime().block_on(mysql(&database.url(), &rows)),
    };
    assert_eq!(sums("bare"), expected, "the bare upsert has written other rows");
    (rows.len() as u64, [bare.unwrap(), run.seconds])
}

/// One prepared statement, with an array for each column.
async fn postgres(url: &str, rows: &[Row]) -> sqlx::Result<f64> {
    const UPSERT: &str = "INSERT INTO bare (minute, cust_id, num_of_orders, total_order_amt, weir_version)
        SELECT minute, customer, orders, cents * 0.01, 1 FROM unnest($1, $2, $3, $4) AS given (minute, customer, orders, cents)
        ON CONFLICT (minute, cust_id) DO UPDATE SET num_of_orders = excluded.num_of_orders,
            total_order_amt = excluded.total_order_amt, weir_version = excluded.weir_version";
    let statement = |rows: &[Row]| {
        let column = |at: usize| rows.iter().map(move |row| row[at].as_str());
        query(UPSERT)
            .bind(Vec::from_iter(column(0)))
            .bind(Vec::from_iter(column(1)))
            .bind(Vec::from_iter(column(2).map(|orders| orders.parse::<i64>().unwrap())))
            .bind(Vec::from_iter(column(3).map(cents)))
    };
    let mut statements = Vec::from_iter(rows.chunks(ROWS_IN_STATEMENT).map(statement)).into_iter();
    let (mut connection, started) = (PgConnection::connect(url).await?, Instant::now());
    while statements.len() > 0 {
        let mut transaction = connection.begin().await?;
        for statement in statements.by_ref().take(STATEMENTS_IN_TRANSACTION) {
            statement.execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    Ok(started.elapsed().as_secs_f64())
}

/// Statements with many rows of values, written out before the clock starts.
async fn mysql(url: &str, rows: &[Row]) -> sqlx::Result<f64> {
    let statement = |rows: &[Row]| {
        let values = rows.iter().map(|row| format!("('{}','{}',{},{},1)", row[0], row[1], row[2], row[3]));
        format!(
            "INSERT INTO bare ({COLUMNS}, weir_version) VALUES {} ON DUPLICATE KEY UPDATE
                num_of_orders = VALUES(num_of_orders), total_order_amt = VALUES(total_order_amt),
                weir_version = VALUES(weir_version)",
            Vec::from_iter(values).join(",")
        )
    };
    let mut statements = Vec::from_iter(rows.chunks(ROWS_IN_STATEMENT).map(statement)).into_iter();
    let (mut connection, started) = (MySqlConnection::connect(url).await?, Instant::now());
    while statements.len() > 0 {
        let mut transaction = connection.begin().await?;
        for statement in statements.by_ref().take(STATEMENTS_IN_TRANSACTION) {
            raw_sql(AssertSqlSafe(statement)).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    Ok(started.elapsed().as_secs_f64())
}
