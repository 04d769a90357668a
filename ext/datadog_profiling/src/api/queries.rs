//! The subscriber to `sql.active_record`. In Ruby, reading its payload would cost more than counting the query.

use concurrency::Lock;
use magnus::rb_sys::{AsRawValue, FromRawValue};
use magnus::value::{Lazy, ReprValue};
use magnus::{Error, Module, RModule, Ruby, StaticSymbol, Value, method};
use profile::names::operations::{CACHED_QUERY, QUERY, SCHEMA_QUERY};
use sources::operations::{Description, Dialect};
use vm::object::{hash_value, text};
use vm::token::Gvl;

use super::calls::{gvl, ractor_safe};
use super::operations::{begin_described, dialect_of, end_kind, is_counting};

const MAX_ADAPTERS: usize = 16;

/// The classes of connections, which are kept alive and in place, with their dialects.
static ADAPTERS: Lock<Vec<(vm::Value, Dialect)>> = Lock::new(Vec::new());

static SQL: Lazy<StaticSymbol> = Lazy::new(|ruby| ruby.sym_new("sql"));
static NAME: Lazy<StaticSymbol> = Lazy::new(|ruby| ruby.sym_new("name"));
static CACHED: Lazy<StaticSymbol> = Lazy::new(|ruby| ruby.sym_new("cached"));
static CONNECTION: Lazy<StaticSymbol> = Lazy::new(|ruby| ruby.sym_new("connection"));

/// Whatever extends the module must have `dialect(connection)`.
pub fn define(ruby: &Ruby, native: RModule) -> Result<(), Error> {
    [&SQL, &NAME, &CACHED, &CONNECTION].into_iter().for_each(|key| Lazy::force(key, ruby));
    let subscriber = native.define_module("QuerySubscriber")?;
    ractor_safe(|| {
        subscriber.define_method("start", method!(start, 3))?;
        subscriber.define_method("finish", method!(finish, 3))
    })
}

#[inline]
fn read(ruby: &Ruby, payload: Value, key: &Lazy<StaticSymbol>) -> Value {
    // SAFETY: an argument is alive, and so is what it holds.
    unsafe { Value::from_raw(hash_value(&gvl(ruby), payload.as_raw(), ruby.get_inner(key).as_raw())) }
}

#[inline]
fn kind(ruby: &Ruby, gvl: &Gvl, payload: Value) -> &'static [u8] {
    if read(ruby, payload, &CACHED).to_bool() {
        return CACHED_QUERY.as_bytes();
    }
    // SAFETY: the name is compared at once.
    let is_schema = unsafe { text(gvl, read(ruby, payload, &NAME).as_raw()) } == Some(b"SCHEMA");
    if is_schema { SCHEMA_QUERY } else { QUERY }.as_bytes()
}

/// Only the main Ractor comes here, so the GVL keeps the lock free.
#[inline]
fn dialect(ruby: &Ruby, subscriber: Value, connection: Value) -> Result<Dialect, Error> {
    let class = connection.class();
    if let Some(&(_, dialect)) = ADAPTERS.lock().iter().find(|(known, _)| *known == class.as_raw()) {
        return Ok(dialect);
    }
    let dialect = dialect_of(subscriber.funcall("dialect", (connection,))?).unwrap_or(Dialect::Unknown);
    if ADAPTERS.lock().len() < MAX_ADAPTERS {
        ruby.gc_register_mark_object(class);
        ADAPTERS.lock().push((class.as_raw(), dialect));
    }
    Ok(dialect)
}

fn start(ruby: &Ruby, subscriber: Value, _event: Value, _id: Value, payload: Value) -> Result<(), Error> {
    let gvl = gvl(ruby);
    if is_counting(&gvl) {
        let dialect = dialect(ruby, subscriber, read(ruby, payload, &CONNECTION))?;
        let (kind, sql) = (kind(ruby, &gvl, payload), read(ruby, payload, &SQL));
        begin_described(ruby, &|| {
            // SAFETY: the source copies what it keeps, and does not call Ruby.
            let text = unsafe { text(&gvl, sql.as_raw()) }.or(sql.is_nil().then_some(b""))?;
            Some(Description { kind, text, dialect })
        });
    }
    Ok(())
}

fn finish(ruby: &Ruby, _subscriber: Value, _event: Value, _id: Value, payload: Value) {
    let gvl = gvl(ruby);
    end_kind(&gvl, kind(ruby, &gvl, payload), 1);
}
