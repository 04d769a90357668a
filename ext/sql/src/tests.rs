use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

use crate::Dialect::{self, Mysql, Postgres, Sqlite, Unknown};

const ALL: [Dialect; 4] = [Postgres, Mysql, Sqlite, Unknown];

fn shape(statement: &str, dialect: Dialect) -> String {
    String::from_utf8(crate::shape(statement.as_bytes(), dialect)).unwrap()
}

/// It gives numbers below a limit.
fn seeded() -> impl FnMut(usize) -> usize {
    let mut state = 7_u64;
    move |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    }
}

#[test]
fn takes_out_values_and_comments_and_collapses_lists() {
    for (statement, expected) in [
        ("SELECT a1 FROM t2\n  WHERE x = 'it''s' AND y > -1.5e-3", "SELECT a1 FROM t2 WHERE x = ? AND y > ?"),
        ("/* by ann */ SELECT 0xff, x'ab', .5, n - 1 -- for bob", "SELECT ?, ?, ?, n - ?"),
        ("WHERE id IN ( 1,2, -3 ) AND b IN ('x') LIMIT $1", "WHERE id IN (?) AND b IN (?) LIMIT ?"),
        ("WHERE (a, b) IN ((1, 2), (3, 4), (5, 6))", "WHERE (a, b) IN ((?, ?))"),
        ("WHERE a IN (SELECT b, c FROM t)", "WHERE a IN (SELECT b, c FROM t)"),
        ("VALUES (1, NULL), (2, TRUE),(3, 'c') ON CONFLICT", "VALUES (?, ?) ON CONFLICT"),
        ("WHERE a IS NOT NULL AND b = FALSE AND c LIKE'%--'", "WHERE a IS NOT NULL AND b = ? AND c LIKE?"),
        ("SELECT 'never closed", "SELECT …"),
        ("SELECT 1 /* never closed", "SELECT ? …"),
    ] {
        ALL.into_iter().for_each(|dialect| assert_eq!(shape(statement, dialect), expected, "{dialect:?}"));
    }
}

#[test]
fn follows_the_quoting_of_each_database() {
    for (dialect, statement, expected) in [
        (Postgres, r#"SELECT "a b" WHERE p = 'c:\' AND q = 'x'"#, r#"SELECT "a b" WHERE p = ? AND q = ?"#),
        (Postgres, r"SELECT E'a\'b', $$it's$$, $t$ $$ $t$, U&'a', $2", "SELECT ?, ?, ?, ?, ?"),
        (Postgres, "SELECT -- a\r'b\nc'", "SELECT ?"),
        (Unknown, "SELECT -- a\r'b\nc'", "SELECT …"),
        (Sqlite, "SELECT :a, @b, $c, ?4", "SELECT ?, ?, ?, ?"),
        (Postgres, "SELECT /* a /* b */ c */ ARRAY['a'::uuid, 'b'::uuid]", "SELECT ARRAY[?::uuid]"),
        (Mysql, r#"SELECT `a` WHERE p = 'a\'b' AND q = "c\"d" # e"#, "SELECT `a` WHERE p = ? AND q = ?"),
        (Mysql, "SELECT _utf8mb4'a', 1--'b\nc'", "SELECT ?, ?--?"),
        (Sqlite, r#"SELECT "t"."a" FROM "t" WHERE [b] = "ann""#, r#"SELECT "t"."a" FROM "t" WHERE [b] = ?"#),
        (Sqlite, r#"INSERT INTO "t" ("a", "b") VALUES ("x", 'y\')"#, r#"INSERT INTO "t" ("a", "b") VALUES (?, ?)"#),
        (Sqlite, r#"UPDATE "t" SET "a" = "x", "b" = f(1, "y")"#, r#"UPDATE "t" SET "a" = ?, "b" = f(?, ?)"#),
        (Sqlite, r#"WHERE a IS DISTINCT FROM "ann""#, "WHERE a IS DISTINCT FROM ?"),
        (Unknown, r"WHERE a = 'b\' AND c = 'd'", "WHERE a = …"),
        (Unknown, "SELECT q'[it's]' FROM dual", "SELECT …"),
    ] {
        assert_eq!(shape(statement, dialect), expected, "{dialect:?}");
    }
}

#[test]
fn drops_the_rest_where_the_server_reads_backslashes_the_other_way() {
    assert_eq!(shape(r"WHERE a = 'c:\' AND b = 'secret'", Mysql), "WHERE a = …");
    assert_eq!(shape(r"WHERE a = 'o\'secret' AND b = 1", Postgres), "WHERE a = …");
}

#[test]
fn no_quoted_value_changes_the_shape_and_no_bytes_make_it_panic() {
    const PIECES: [&str; 20] = [
        "'", "\"", "\\", "`", "--", "/*", "*/", "$$", "$", "\n", " ", "secret", "é", "(", ")", ",", "#", "IN", "1", "[",
    ];
    let mut below = seeded();
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| (0..below(9)).map(|_| PIECES[below(PIECES.len())]).collect::<String>());
        for dialect in ALL {
            let quote = |text: &str| match dialect {
                Mysql => text.replace('\\', r"\\").replace('\'', r"\'"),
                _ => text.replace('\'', "''"),
            };
            let shaped = shape(&format!("WHERE a = '{}' AND b IN ('{}', 2)", quote(&a), quote(&b)), dialect);
            let (whole, kept) = ("WHERE a = ? AND b IN (?)", shaped.trim_end_matches('…'));
            assert!(kept == whole || (dialect == Unknown && whole.starts_with(kept)), "{a:?} {b:?} gave {shaped}");
            shape(&format!("IN ({a}{b}"), dialect);
        }
    }
}

#[test]
fn statements_with_one_outline_have_one_shape() {
    const PIECES: [&str; 18] =
        ["'", "'", "\"", "`", "\\", "$", "-", "/", "*", "[", "]", " ", "1", "23", "e", "q", ".", "?"];
    let outline = |statement: &str| {
        let mut hasher = DefaultHasher::new();
        crate::outline(statement.as_bytes(), &mut hasher);
        hasher.finish()
    };
    assert_eq!(outline(r#"WHERE "a1" = 'x' LIMIT 5 /* b */"#), outline(r#"WHERE "a1" = 'yy' LIMIT 60 /* b */"#));
    let (mut below, mut first) = (seeded(), HashMap::new());
    for _ in 0..100_000 {
        let statement: String = (0..below(8)).map(|_| PIECES[below(PIECES.len())]).collect();
        let known = first.entry(outline(&statement)).or_insert_with(|| statement.clone());
        assert_eq!(ALL.map(|it| shape(known, it)), ALL.map(|it| shape(&statement, it)), "{known:?} {statement:?}");
    }
}
