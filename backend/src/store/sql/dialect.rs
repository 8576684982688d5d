//! Where the databases spell the same thing differently. Pure.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
    MariaDb,
}

use Dialect::{MariaDb, Mysql, Postgres, Sqlite};

impl Dialect {
    /// Puts this database's words in place of those in braces.
    ///
    /// Text is compared byte by byte in all of them, so `a`, `A` and `a ` are three keys, and sort as they do in Rust.
    pub fn fill(self, definition: &str) -> String {
        let innodb = "ENGINE=InnoDB ROW_FORMAT=DYNAMIC CHARSET=utf8mb4";
        let table = &match self {
            Sqlite | Postgres => String::new(),
            // The plain `utf8mb4_bin` ignores spaces at the end.
            Mysql => format!("{innodb} COLLATE=utf8mb4_0900_bin"),
            MariaDb => format!("{innodb} COLLATE=utf8mb4_nopad_bin"),
        };
        let [integer, name, text, clustered, amount, mean] = match self {
            // Amounts are text, because SQLite's own numbers would round them.
            Sqlite => ["INTEGER", "TEXT", "TEXT", "WITHOUT ROWID", "TEXT", "TEXT"],
            Postgres => ["BIGINT", r#"TEXT COLLATE "C""#, "TEXT", "", "NUMERIC", "NUMERIC"],
            Mysql | MariaDb => {
                ["BIGINT", "VARCHAR(255)", "LONGTEXT", table, "DECIMAL(39,2)", "DECIMAL(43,6)"]
            }
        };
        // An index of InnoDB has 3,072 bytes, and sets aside four for each character of text.
        let [label, bytes] = if self.is_mysql() { ["VARCHAR(32)", "VARBINARY(255)"] } else { [name; 2] };
        let words = [
            ("{integer}", integer),
            ("{name}", name),
            ("{label}", label),
            ("{name in bytes}", bytes),
            ("{text}", text),
            ("{amount}", amount),
            ("{mean}", mean),
            ("{table}", table),
            ("{clustered}", clustered),
        ];
        words.iter().fold(definition.into(), |sql: String, (mark, word)| sql.replace(mark, word))
    }

    /// Or MariaDB.
    pub fn is_mysql(self) -> bool {
        matches!(self, Mysql | MariaDb)
    }

    pub fn as_text(self, value: &str) -> String {
        format!("CAST({value} AS {})", if self.is_mysql() { "CHAR" } else { "TEXT" })
    }

    /// The servers add up integers as decimals.
    pub fn as_integer(self, value: &str) -> String {
        format!("CAST({value} AS {})", if self.is_mysql() { "SIGNED" } else { "BIGINT" })
    }

    /// An amount as something to compare by size. It need not be exact.
    pub fn as_number(self, amount: &str) -> String {
        if self == Sqlite { format!("CAST({amount} AS REAL)") } else { amount.into() }
    }

    /// Milliseconds since 1970.
    pub fn now(self) -> String {
        self.as_integer(match self {
            Sqlite => "unixepoch('subsec') * 1000",
            Postgres => "extract(epoch FROM clock_timestamp()) * 1000",
            Mysql | MariaDb => "unix_timestamp(now(3)) * 1000",
        })
    }

    /// `(columns) >= (?first, …)`, in a form for which the database seeks in an index.
    pub fn at_least(self, columns: &[String], first: usize) -> String {
        let marks = (first..first + columns.len()).map(|number| format!("?{number}"));
        if !self.is_mysql() {
            return format!("({}) >= ({})", columns.join(", "), marks.collect::<Vec<_>>().join(", "));
        }
        let mut pairs = columns.iter().zip(marks).rev();
        let last = pairs.next().map(|(column, mark)| format!("{column} >= {mark}")).unwrap_or_default();
        pairs
            .fold(last, |rest, (column, mark)| format!("({column} > {mark} OR {column} = {mark} AND {rest})"))
    }

    /// `column IN (query)`, in a form for which the database runs the query first.
    pub fn among(self, column: &str, query: &str) -> String {
        if self == Postgres {
            format!("{column} = ANY(ARRAY({query}))")
        } else {
            format!("{column} IN ({query})")
        }
    }

    /// Counts whatever is in the way of a new table of the given name, in any letter case.
    pub fn namesakes(self) -> &'static str {
        match self {
            Sqlite => "SELECT count(*) FROM sqlite_schema WHERE lower(name) = lower(?)",
            // One further along the search path counts too: a new table would hide it from its owner.
            Postgres => {
                "SELECT count(*) FROM pg_class WHERE lower(relname) = lower(?) AND pg_table_is_visible(oid)"
            }
            Mysql | MariaDb => {
                "SELECT count(*) FROM information_schema.tables WHERE table_schema = database() AND lower(table_name) = lower(?)"
            }
        }
    }
}
